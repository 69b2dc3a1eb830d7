#include "budget/steering.h"

#include "base/clock.h"
#include "log.h"

#define ACCOUNTING_INTERVAL_NS (80 * MILLISECOND)
#define MARKS 3 /* a second apart */

/* Totals since the start. */
struct reading {
    int64_t time_ns;
    int64_t costs_ns[COST_PART_COUNT];
    int64_t busy_ns;
    int64_t timed_ns;
    uint64_t faults, skipped_faults;
};

/* A worker that is replaced starts again from 0. */
struct process_clock {
    pid_t pid;
    int64_t earlier_ns, last_ns;
};

struct steering {
    struct capture *capture;
    struct helper *helper;
    struct recorder *recorder;
    struct budget budget;
    struct process_clock helper_clock, worker_clocks[WORKER_COUNT];
    int64_t forks_cpu_ns;
    int64_t stepped_ns, timed_ns, timing_cost_ns;
    uint64_t windows, new_storms;
    struct reading accounted;
    struct reading marks[MARKS]; /* oldest first */
};

static int64_t read_process_clock(struct process_clock *clock, pid_t pid)
{
    clockid_t id = 0;

    if (pid != clock->pid)
        *clock = (struct process_clock){pid, clock->earlier_ns + clock->last_ns, 0};
    int64_t used_ns = pid && clock_getcpuclockid(pid, &id) == 0 ? clock_ns(id) : 0;
    clock->last_ns = MAX(clock->last_ns, used_ns);
    return clock->earlier_ns + clock->last_ns;
}

static int64_t end_hook_cost_ns(const struct capture *capture, const struct cpu_costs *kernel)
{
    return (int64_t)kernel->end_hook_runs * hooks_prices(capture_hooks(capture)).end_hook_ns;
}

static struct reading take_reading(struct steering *steering)
{
    struct cpu_costs kernel = capture_costs(steering->capture);
    struct recorder_counts counts = recorder_counts(steering->recorder);
    int64_t switching_ns = (int64_t)capture_shared(steering->capture)->switching_ns;
    struct reading reading = {
        .time_ns = clock_ns(CLOCK_MONOTONIC),
        .costs_ns =
            {
                [COST_COUNTING] =
                    (int64_t)kernel.counting_ns +
                    (int64_t)kernel.hook_runs * hooks_prices(capture_hooks(steering->capture)).tracepoint_ns,
                [COST_STACKS] = (int64_t)kernel.stacks_ns,
                [COST_TIMING] = end_hook_cost_ns(steering->capture, &kernel) + switching_ns,
                [COST_MAPPING_CALLS] = (int64_t)kernel.calls_ns,
                [COST_DAEMON] = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + steering->forks_cpu_ns,
                [COST_HELPER] =
                    read_process_clock(&steering->helper_clock, helper_pid(steering->helper)) - switching_ns,
            },
        .busy_ns = (int64_t)kernel.busy_ticks * BUSY_TICK_NS,
        .faults = counts.faults,
        .skipped_faults = counts.skipped_faults,
    };

    reading.timed_ns =
        steering->timed_ns +
        (capture_shared(steering->capture)->is_timing ? reading.time_ns - steering->stepped_ns : 0);
    for (unsigned i = 0; i < WORKER_COUNT; i++)
        reading.costs_ns[COST_WORKERS] += read_process_clock(
            &steering->worker_clocks[i], files_worker_counts(recorder_files(steering->recorder), i).pid);
    return reading;
}

int steering_new(struct capture *capture, struct helper *helper, struct recorder *recorder, double percent,
                 struct steering **out)
{
    struct steering *steering = malloc(sizeof(*steering));

    if (!steering)
        return -ENOMEM;
    *steering = (struct steering){
        .capture = capture, .helper = helper, .recorder = recorder, .stepped_ns = clock_ns(CLOCK_MONOTONIC)};
    steering_set_budget(steering, percent);
    steering->accounted = take_reading(steering);
    steering->timing_cost_ns = steering->accounted.costs_ns[COST_TIMING];
    for (int i = 0; i < MARKS; i++)
        steering->marks[i] = steering->accounted;
    *out = steering;
    return 0;
}

void steering_free(struct steering *steering)
{
    free(steering);
}

void steering_set_budget(struct steering *steering, double percent)
{
    if (percent == steering->budget.percent && steering->budget.seed)
        return;
    steering->budget.percent = percent;
    budget_start(&steering->budget, (unsigned)clock_ns(CLOCK_MONOTONIC) | 1);
    capture_set_cost_factor(steering->capture, budget_cost_factor(&steering->budget));
    recorder_set_budget(steering->recorder, percent);
}

static void account(struct steering *steering)
{
    struct reading now = take_reading(steering), *then = &steering->accounted;
    int64_t costs_ns[COST_PART_COUNT];

    for (int part = 0; part < COST_PART_COUNT; part++)
        costs_ns[part] = now.costs_ns[part] - then->costs_ns[part];
    capture_raise_allowance(steering->capture, budget_account(&steering->budget, now.time_ns - then->time_ns,
                                                              now.busy_ns - then->busy_ns, costs_ns));
    capture_set_cost_factor(steering->capture, budget_cost_factor(&steering->budget));
    recorder_set_scarcity(steering->recorder, budget_scarcity(&steering->budget));
    *then = now;
    if (now.time_ns - steering->marks[MARKS - 1].time_ns >= SECOND) {
        memmove(steering->marks, steering->marks + 1, sizeof(steering->marks) - sizeof(now));
        steering->marks[MARKS - 1] = now;
    }
}

/* Only the helper may open and close perf events. If this request is dropped, its next chore does it. */
static void steer_timing(struct steering *steering)
{
    const struct shared_state *shared = capture_shared(steering->capture);
    struct cpu_costs kernel = capture_costs(steering->capture);
    int64_t cost_ns = end_hook_cost_ns(steering->capture, &kernel) + (int64_t)shared->switching_ns;
    bool was_wanted = shared->wants_timing, has_new_storm = kernel.new_storms != steering->new_storms;
    bool is_wanted =
        budget_steer_timing(&steering->budget, cost_ns - steering->timing_cost_ns,
                            (int64_t)(shared->switching_ns / MAX(steering->windows, 1)), has_new_storm);

    steering->timing_cost_ns = cost_ns;
    steering->new_storms = kernel.new_storms;
    capture_want_timing(steering->capture, is_wanted, budget_can_afford_window(&steering->budget));
    if (is_wanted == was_wanted)
        return;
    steering->windows += !is_wanted;
    helper_ask(steering->helper, &(struct helper_request){.operation = HELPER_RUN_CHORE}, -1);
}

void steering_step(struct steering *steering, int64_t forks_cpu_ns)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    steering->forks_cpu_ns = forks_cpu_ns;
    steering->timed_ns += capture_shared(steering->capture)->is_timing ? now_ns - steering->stepped_ns : 0;
    steering->stepped_ns = now_ns;
    if (now_ns - steering->accounted.time_ns >= ACCOUNTING_INTERVAL_NS)
        account(steering);
    if (capture_settings(steering->capture)->may_sample)
        steer_timing(steering);
}

struct recent_costs steering_recent_costs(const struct steering *steering)
{
    struct steering copy = *steering;
    const struct reading *then = steering->marks, now = take_reading(&copy);
    int64_t elapsed_ns = now.time_ns - then->time_ns + 1;
    double faults = (double)(now.faults - then->faults);
    double skipped = (double)(int64_t)(now.skipped_faults - then->skipped_faults);
    struct recent_costs recent = {
        .allowed_percent =
            100 * budget_allowed_share(&steering->budget, elapsed_ns, now.busy_ns - then->busy_ns),
        .timed_share = (double)(now.timed_ns - then->timed_ns + 1) / (double)elapsed_ns,
        .detail_rate = faults > 0 ? 1 - MAX(MIN(skipped / faults, 1), 0) : -1,
    };

    for (int part = 0; part < COST_PART_COUNT; part++)
        recent.percents[part] =
            100 * (double)MAX(now.costs_ns[part] - then->costs_ns[part], 0) / (double)elapsed_ns;
    return recent;
}
