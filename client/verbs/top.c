/* faultctl top: the live view, in a terminal or as plain frames. */
#include "base/clock.h"
#include "cli/verb.h"
#include "output/destination.h"
#include "top/frame.h"

#include <errno.h>

#define PIPE_WIDTH 132

static int print_frame(struct top *top, struct destination *destination)
{
    size_t width = destination_width(destination);
    struct frame frame = {.width = width == SIZE_MAX ? PIPE_WIDTH : width};

    top_compose(top, &frame);
    for (const char *c = frame.text.data; c && *c; c++)
        if (*c == STYLE_MARK)
            c++;
        else
            fputc(*c, destination->stream);
    buffer_release(&frame.text);
    return destination_commit(top->source.call, destination);
}

static int print_frames(struct top *top, uint64_t iterations)
{
    AUTO_DESTINATION struct destination destination = {0};
    int r = destination_open(top->source.call, &destination);

    for (uint64_t done = 1; r >= 0; done++) {
        r = print_frame(top, &destination);
        if (r < 0 || done == iterations || top->source.profile || (top->exited_pid && !iterations))
            break;

        struct timespec due = {top->pace.rates_due_ns / SECOND, top->pace.rates_due_ns % SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        fputc('\n', destination.stream);
        top_refresh(top, top->in_history ? REFRESH_ALL : REFRESH_DUE);
    }
    return r;
}

static int choose_start(struct call *call, struct top *top)
{
    const char *view = call_option(call, "view");
    int64_t since, until;

    top->sort = query_sort(call->query);
    top->root = query_pid(call->query, 0) && !query_pid(call->query, 1) ? &level_sites : &level_processes;
    top->level = view ? level_find(view, &top->tab) : top->root;
    if (!top->level)
        return call_misuse(call,
                           "--view does not take '%s'; give one of units, processes, sites, callers, stacks, "
                           "threads, mappings, slow, findings, vms",
                           view);
    if (top->tab == 0)
        top->root = top->level;
    query_window(call->query, 0, &since, &until);
    if (until != INT64_MAX && call_option(call, "until")[0] == '+')
        return call_misuse(call,
                           "top steps through the clock's time, so --until cannot be from a process's start");
    top->in_history = !call->operand_count && until < clock_ns(CLOCK_REALTIME);
    top->shown_ns = top->in_history ? until - until % SECOND + (until % SECOND ? SECOND : 0) : 0;
    return 0;
}

static int run_top(struct call *call)
{
    __attribute__((cleanup(top_release))) struct top top = {.pace.interval_ns = SECOND, .bucket_ns = SECOND};
    bool batch = call_has(call, "batch") || call_has(call, "iterations") || !isatty(STDOUT_FILENO) ||
                 !isatty(STDIN_FILENO) || streq(getenv("TERM") ?: "dumb", "dumb");
    uint64_t iterations = 0;
    int r = call_duration(call, "delay", &top.pace.interval_ns)
                ?: call_number(call, "iterations", UINT32_MAX, &iterations);

    top.row_limit = batch || call_has(call, "limit") ? query_limit(call->query) ?: INT32_MAX : 0;
    r = r ?: choose_start(call, &top) ?: source_open(&top.source, call) ?: top_refresh(&top, REFRESH_ALL);
    if (r < 0)
        return r;
    return batch ? print_frames(&top, iterations) : top_run_in_terminal(&top);
}

static const struct option_spec options[] = {
    {"delay", 'd', "SECONDS", "between frames (default 1)"},
    {"batch", 'b', NULL, "print plain frames, as when the output is a pipe"},
    {"iterations", 0, "N", "print N plain frames and stop"},
    {"view", 0, "NAME",
     "start at units, processes, sites, callers, stacks, threads, mappings, slow, findings or vms"},
    {0},
};

VERB(.name = "top", .position = 10, .operands = "[FILE...]", .summary = "the live view",
     .description = "Shows processes by fault rate. Enter goes in, to a process's sites, their\n"
                    "callers and the stack; ? lists the keys. With FILEs, it browses them instead.",
     .examples = "  faultctl top\n"
                 "  faultctl top -p 4242 --sort time\n"
                 "  faultctl top -b --iterations 5 -d 2 --view callers\n"
                 "  faultctl top incident.faultd",
     .groups = (OPTIONS_READING & ~OPTIONS_OUTPUT) | OPTIONS_SORT, .options = options, .run = run_top);
