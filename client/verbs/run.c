/* faultctl run: profiles one command or process with a daemon of its own. */
#include "base/clock.h"
#include "base/parse.h"
#include "cli/verb.h"
#include "output/destination.h"
#include "output/export.h"
#include "output/render.h"
#include "run/idle_threads.h"
#include "run/overview.h"
#include "run/private_daemon.h"
#include "run/target.h"
#include "snapshot/snapshot.h"
#include "text/words.h"
#include "views/gate.h"
#include "wire/connection.h"

#include <errno.h>

static int read_max_faults(struct call *call, uint64_t *out)
{
    const char *text = call_option(call, "max-faults");

    if (text && parse_unsigned(text, INT64_MAX, out) < 0)
        return call_misuse(call, "--max-faults takes a number such as 0 or 5000, not '%s'", text);
    return 0;
}

static int check_call(struct call *call, uint64_t *pid, int64_t *duration_ns)
{
    int r = call_number(call, "pid", INT32_MAX, pid) ?: call_duration(call, "duration", duration_ns)
                ?: call_weight(call, &(enum query_sort){0}) ?: read_max_faults(call, &(uint64_t){0});

    if (r < 0)
        return r;
    if (!*pid == !call->operand_count)
        return call_misuse(call,
                           "run needs either a command after -- or -p PID; see `" PROGRAM " run --help`");
    if (*duration_ns && !*pid)
        return call_misuse(call, "-d goes with -p PID; to limit a command's time, run it under timeout");
    if (call->format->is_binary && !call->output)
        return call_misuse(call, "%s is a binary format; name a file with -o", call->format->name);
    return destination_check(call, call->output) ?: destination_check(call, call_option(call, "save"));
}

static int start_daemon(struct call *call, const struct target *target, struct private_daemon **out)
{
    static const char *const passed_on[] = {"--capture", "--ring-size"};
    char pid[16];
    const char *options[16] = {"--pid",        pid,
                               "--budget",     call_option(call, "budget") ?: "0",
                               "--max-memory", call_option(call, "max-memory") ?: "1G"};
    size_t count = 6;

    snprintf(pid, sizeof(pid), "%d", target->pid);
    if (!call_has(call, "budget"))
        options[count++] = "--hook-syscalls";
    if (!call_has(call, "save")) /* Only a snapshot holds hypercalls, and their programs are slow to load. */
        options[count++] = "--no-kvm";
    if (target->command)
        options[count++] = "--from-exec";
    for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++) {
        if (!call_has(call, passed_on[i] + 2))
            continue;
        options[count++] = passed_on[i];
        options[count++] = call_option(call, passed_on[i] + 2);
    }

    int r = private_daemon_start(options, out, &call->error);
    if (r == -EINVAL)
        call->exit_status = EXIT_MISUSE;
    return r;
}

/* Unless the profile itself is needed, the daemon ranks it: that is sooner done than sending all of it. */
static int collect(struct call *call, const struct private_daemon *daemon, struct profile *profile,
                   struct answer **ranking, struct daemon_status *status)
{
    AUTO(connection_free) struct connection *connection = NULL;
    AUTO(query_free) struct query *everything = NULL;
    bool is_short = call->format->write_row && query_limit(call->query) && !query_has(call->query, QUERY_PER);

    if (query_new(&everything) < 0)
        return -ENOMEM;
    if (connection_open(private_daemon_socket(daemon), &connection, NULL) < 0)
        return error_set(&call->error, -EIO, "faultd ended during the run, and its profile with it");

    int r = is_short && !overview_is_wanted(call) && !call_has(call, "save") && !call_has(call, "max-faults")
                ? connection_report(connection, call->query, ranking, &call->error)
                : connection_export(connection, everything, profile, &call->error);
    return r < 0 ? r : connection_status(connection, status, &call->error);
}

/* JSON has it as numbers; every other format as a sentence. */
static int own_cost(const struct call *call, const struct daemon_status *status, int64_t elapsed_ns,
                    struct answer **out)
{
    AUTO(answer_free) struct answer *extra = NULL;

    if (answer_new(NULL, &extra) < 0)
        return -ENOMEM;
    if (call->format == &format_json) {
        struct row_list record = {0};
        struct row *cost = row_new();

        row_set_count(cost, FIELD_ELAPSED_NS, elapsed_ns);
        row_set_count(cost, FIELD_CPU_NS, status->cpu_ns);
        row_set_count(cost, FIELD_RSS_BYTES, status->rss_bytes);
        row_list_add(&record, cost);
        row_set_list(extra->about, FIELD_COST, &record);
    } else {
        answer_add_note(extra, "own cost: faultd used %s of CPU and %s in a run of %s",
                        human_duration((double)status->cpu_ns).text,
                        human_bytes((double)status->rss_bytes).text, human_duration((double)elapsed_ns).text);
    }
    return answer_finish(&extra, out);
}

/* A gate that passes says so in a note, since standard error may hold JSON. */
static int check_gate(struct call *call, struct profile *profile, struct answer *extra,
                      struct gate_verdict *out)
{
    uint64_t most = 0;

    *out = (struct gate_verdict){.passes = true};
    if (!call_has(call, "max-faults"))
        return 0;

    int r = read_max_faults(call, &most) ?: gate_check_count(profile, call->query, most, out);
    if (r >= 0 && out->passes)
        answer_add_note(extra, "%s", out->reason.text);
    return r;
}

static int profile_target(struct call *call, struct target *target, int64_t duration_ns)
{
    AUTO(private_daemon_free) struct private_daemon *daemon = NULL;
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(answer_free) struct answer *ranking = NULL, *cost = NULL;
    AUTO(table_free) struct table *threads = NULL;
    struct daemon_status status;
    struct gate_verdict gate;
    const char *save = call_option(call, "save");
    int r = profile_new(&profile) ?: start_daemon(call, target, &daemon);

    if (r >= 0 && !target->command)
        r = idle_threads_list(target->pid, &threads);

    int64_t began = clock_ns(CLOCK_MONOTONIC);
    r = r ?: target_wait(target, duration_ns, &call->exit_status, &call->error);

    int64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - began;
    if (r >= 0 && threads)
        r = idle_threads_list(target->pid, &threads);
    r = r ?: collect(call, daemon, profile, &ranking, &status) ?: own_cost(call, &status, elapsed_ns, &cost);
    if (r < 0)
        return r;
    if (ranking) {
        answer_add_extra(ranking, cost);
        return render_answer(call, ranking);
    }
    if (threads && (r = idle_threads_add(threads, profile)) < 0)
        return r;

    /* A run cannot be repeated, so each output is written even if the other failed. */
    int saved = save ? snapshot_write(save, profile, &call->error) : 0;
    r = check_gate(call, profile, cost, &gate);
    if (r >= 0)
        r = overview_is_wanted(call) ? overview_print(call, profile, cost, !gate.passes)
                                     : export_report(call, profile, cost);
    r = r ?: saved;
    return r < 0 || gate.passes ? r : error_set(&call->error, -ERANGE, "%s", gate.reason.text);
}

static int run_run(struct call *call)
{
    __attribute__((cleanup(target_release))) struct target target = TARGET_NONE;
    uint64_t pid = 0;
    int64_t duration_ns = 0;
    int r = check_call(call, &pid, &duration_ns);

    if (r >= 0)
        r = pid ? target_attach(&target, (pid_t)pid, &call->error)
                : target_hold_command(&target, call->operands, &call->error);
    return r < 0 ? r : profile_target(call, &target, duration_ns);
}

static const struct option_spec options[] = {
    {"pid", 'p', "PID", "profile this running process instead, until it exits or Ctrl-C"},
    {"duration", 'd', "SECONDS", "with -p, stop after this long"},
    {"save", 0, "FILE", "also write everything, unfiltered, as a snapshot"},
    {"max-faults", 0, "N", "exit with 1 if more faults pass the filters, or if that cannot be told"},
    {"capture", 0, "LEVEL", "sites, timing or stacks (default)"},
    {"budget", 0, "PERCENT", "CPU share above which detail is sampled (default 0: never)"},
    {"ring-size", 0, "SIZE", "each CPU's ring; raise it if faults are lost"},
    {"max-memory", 0, "SIZE", "the cap on the profile (default 1G)"},
    {0},
};

VERB(.name = "run", .position = 20, .operands = "-- CMD [ARG...]",
     .summary = "profile one command or process; needs no daemon",
     .description = "Profiles CMD and its children from its exec to its exit, with a private faultd.\n"
                    "One screen says whether faults matter, with the top findings and sites. With\n"
                    "--by or --format you get just the rows. The report goes to standard error or\n"
                    "to -o, and faultctl exits as CMD did. It needs root.",
     .examples = "  sudo faultctl run -- gcc -O2 -c big.c\n"
                 "  sudo faultctl run --save job.faultd --sort time -- python3 job.py\n"
                 "  sudo faultctl run --comm audio --max-faults 0 -- ./player\n"
                 "  sudo faultctl run -p 4242 -d 10 -o faults.html",
     .groups = OPTIONS_FILTERS | OPTIONS_GROUPING | OPTIONS_SORT | OPTIONS_LIMIT | OPTIONS_OUTPUT |
               OPTIONS_WEIGHT,
     .options = options, .writes_profiles = true, .writes_flames = true,
     .default_by = KEYS(KEY_COMM, KEY_FUNCTION, KEY_CALLER), .takes_command = true, .run = run_run);
