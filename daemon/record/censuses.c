#include "record/censuses.h"

#include "live/page.h"
#include "record/census_rows.h"

#include <inttypes.h>
#include <stdio.h>

/* A process's first seconds are followed closely, so that even a short run shows a trend. */
#define EARLY_NS (8 * SECOND)
#define EARLY_INTERVAL_NS (250 * MILLISECOND)
#define AGE_TO_INTERVAL 16
#define LONGEST_INTERVAL_NS (30 * SECOND)
#define LONGEST_POLL_INTERVAL_NS (10 * SECOND)
#define LARGE_CHANGE_SHARE 100
/* A pause after a change this large ends a phase of the program, which is worth a census at any time. */
#define PHASE_SHARE 8
#define PHASE_BYTES (4 << 20)

/* With a budget. Past the first limit a large change waits for its turn, and past the second every change. */
#define NS_A_ROW (2 * MILLISECOND)
#define ROWS_AHEAD_NS (10 * SECOND)
#define MOST_ROWS_AHEAD_NS MINUTE
/* A process that lived less than a second gets a census if it was large, or while such processes are few. */
#define SMALL_PROCESS_BYTES (1 << 20)
#define HUGE_PROCESS_BYTES (256 << 20) /* it gets censuses even if its program is over its share */
#define NS_AN_EXIT SECOND
#define EXITS_AT_ONCE 100

DEFINE_AUTO(FILE *, fclose)

/* Unlike smaps, this file takes no lock that a fault needs. */
static bool read_kernel_counts(uint32_t pid, struct kernel_reading *reading)
{
    const struct {
        const char *name;
        uint64_t *pages;
    } fields[] = {
        {"RssAnon:", &reading->anonymous}, {"RssShmem:", &reading->shared}, {"VmSwap:", &reading->swapped}};
    char path[32], line[256];
    size_t found = 0;

    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", pid);
    AUTO(fclose) FILE *file = pid ? fopen(path, "re") : NULL;
    while (file && found < ARRAY_SIZE(fields) && fgets(line, sizeof(line), file))
        if (starts_with(line, fields[found].name)) {
            *fields[found].pages = strtoull(line + strlen(fields[found].name), NULL, 10) * 1024 / page_size();
            found++;
        }
    return found == ARRAY_SIZE(fields);
}

static void poll_kernel(struct process *process, int64_t now_ns)
{
    struct kernel_reading reading = {.source = READING_POLLED};

    process_memory_stop_skipping(&process->memory);
    process_memory_enter_counts(&process->memory);
    process->memory.polled_ns = now_ns;
    if (!read_kernel_counts(process->owner.visible_pid, &reading))
        return;
    process->memory.is_swapping = reading.swapped;
    ledger_take_reading(process->memory.ledger, &reading, now_ns);
}

static void take(struct census_taker *taker, struct process *process, struct census_request request,
                 int64_t now_ns)
{
    size_t rows = census_write(taker->live, taker->tasks, process, &request);

    taker->rows_until_ns = MAX(taker->rows_until_ns, now_ns) + (int64_t)rows * NS_A_ROW;
}

static void take_routine(struct census_taker *taker, struct process *process, struct ledger_totals totals,
                         int64_t now_ns)
{
    struct process_memory *memory = &process->memory;

    if (totals.time_ns > memory->census_shows_ns)
        take(taker, process, (struct census_request){CENSUS_ROUTINE, LEDGER_NOW, .totals = totals}, now_ns);
    memory->census_shows_ns = MAX(memory->census_shows_ns, totals.time_ns);
    memory->census_pages = totals.kernel;
    memory->census_ns = now_ns;
}

/* For one that only shows a change sooner. */
static void take_extra(struct census_taker *taker, struct process *process, struct ledger_totals totals,
                       int64_t now_ns)
{
    int64_t before_ns = MAX(taker->rows_until_ns, now_ns);

    take_routine(taker, process, totals, now_ns);
    taker->rows_until_ns +=
        (int64_t)((double)MAX(taker->rows_until_ns - before_ns, 0) * (taker->scarcity - 1));
}

static void take_peak(struct census_taker *taker, struct process *process, int64_t now_ns)
{
    struct ledger_totals peak = ledger_totals(process->memory.ledger, LEDGER_PEAK);

    if (peak.time_ns > process->memory.peak_ns)
        take(taker, process,
             (struct census_request){CENSUS_PEAK, LEDGER_PEAK, peak, .is_complete = !taker->has_budget},
             now_ns);
    process->memory.peak_ns = peak.time_ns;
}

static int64_t interval_for_age(int64_t age_ns, int64_t longest_ns)
{
    return MIN(MAX(age_ns / AGE_TO_INTERVAL, SECOND), longest_ns);
}

static uint64_t change_since_census(const struct process_memory *memory, struct ledger_totals totals)
{
    return MAX(totals.kernel, memory->census_pages) - MIN(totals.kernel, memory->census_pages);
}

/* A census brings all of the process's other rows along. */
static bool may_have_census(const struct census_taker *taker, const struct process *process)
{
    return process->memory.gained_pages * page_size() >= HUGE_PROCESS_BYTES ||
           process_may_have_own_rows(taker->tasks, process);
}

static void take_if_due(struct census_taker *taker, struct process *process, int64_t now_ns)
{
    struct process_memory *memory = &process->memory;
    int64_t age_ns = now_ns - memory->first_ns;
    int64_t ahead_ns = taker->has_budget ? taker->rows_until_ns - now_ns : 0;

    if (taker->has_budget && age_ns < SECOND) {
        memory->check_ns = memory->first_ns + SECOND;
        return;
    }
    memory->check_ns = now_ns + (age_ns < EARLY_NS ? EARLY_INTERVAL_NS : SECOND);
    if (age_ns < EARLY_INTERVAL_NS || ahead_ns > MOST_ROWS_AHEAD_NS || !may_have_census(taker, process))
        return;

    struct ledger_totals totals = ledger_totals(memory->ledger, LEDGER_NOW);
    bool is_wanted =
        age_ns < EARLY_NS || change_since_census(memory, totals) > totals.kernel / LARGE_CHANGE_SHARE;
    if (now_ns - memory->census_ns >= interval_for_age(age_ns, LONGEST_INTERVAL_NS))
        take_routine(taker, process, totals, now_ns);
    else if (is_wanted && ahead_ns <= ROWS_AHEAD_NS)
        take_extra(taker, process, totals, now_ns);
}

static void take_after_phase(struct census_taker *taker, struct process *process, int64_t now_ns)
{
    struct process_memory *memory = &process->memory;

    if (memory->gained_pages * page_size() < (taker->has_budget ? LARGE_PROCESS_BYTES : PHASE_BYTES) ||
        taker->rows_until_ns - now_ns > ROWS_AHEAD_NS / 2 || !may_have_census(taker, process))
        return;

    struct ledger_totals totals = ledger_totals(memory->ledger, LEDGER_NOW);
    if (change_since_census(memory, totals) >= MAX(totals.kernel / PHASE_SHARE, PHASE_BYTES / page_size()))
        take_extra(taker, process, totals, now_ns);
}

void censuses_check(struct census_taker *taker, struct process *process, int64_t now_ns)
{
    /* While the kernel takes pages away, a census needs a fresh reading, which only a sweep can get. */
    if (process->memory.is_swapping)
        return;
    if (now_ns >= process->memory.check_ns)
        take_if_due(taker, process, now_ns);
    if (now_ns - process->memory.changed_ns >= CENSUS_PAUSE_NS)
        take_after_phase(taker, process, now_ns);
}

struct sweep {
    struct census_taker *taker;
    int64_t now_ns;
    bool is_current;
    bool is_round;
};

static void sweep_process(void *context, struct process *process)
{
    const struct sweep *sweep = context;
    struct process_memory *memory = &process->memory;
    int64_t now_ns = sweep->now_ns, age_ns = now_ns - memory->first_ns;

    if (!memory->ledger || (age_ns < SECOND && !process->is_old) || !may_have_census(sweep->taker, process))
        return;
    process_memory_enter_counts(memory);

    int64_t poll_interval_ns = memory->is_swapping ? 0 : interval_for_age(age_ns, LONGEST_POLL_INTERVAL_NS);
    if (sweep->is_current && (sweep->is_round || (memory->changed_ns >= memory->polled_ns &&
                                                  now_ns - memory->polled_ns >= poll_interval_ns)))
        poll_kernel(process, now_ns);
    if (sweep->is_round) {
        struct ledger_totals totals = ledger_totals(memory->ledger, LEDGER_NOW);

        if (totals.time_ns <= memory->census_shows_ns)
            totals.time_ns = now_ns;
        take_routine(sweep->taker, process, totals, now_ns);
        take_peak(sweep->taker, process, now_ns);
    } else if (memory->changed_ns >= memory->census_ns && now_ns >= memory->check_ns) {
        take_if_due(sweep->taker, process, now_ns);
    }
}

void censuses_sweep(struct census_taker *taker, int64_t now_ns, bool is_current)
{
    struct sweep sweep = {taker, now_ns, is_current, false};
    int64_t rows_until_ns = taker->rows_until_ns;

    taker->round_ns = taker->round_ns ?: now_ns;
    sweep.is_round = now_ns - taker->round_ns >= CENSUS_ROUND_NS;
    tasks_visit_running(taker->tasks, sweep_process, &sweep);
    if (sweep.is_round) {
        taker->round_ns = now_ns;
        taker->rows_until_ns = rows_until_ns;
    }
}

static bool may_keep_exit(struct census_taker *taker, const struct process *process, int64_t now_ns)
{
    uint64_t bytes = process->memory.gained_pages * page_size();

    if (!may_have_census(taker, process))
        return false;
    if (!taker->has_budget || process->is_old || bytes >= LARGE_PROCESS_BYTES ||
        now_ns - process->memory.first_ns >= SECOND)
        return true;
    if (bytes < SMALL_PROCESS_BYTES || taker->exits_until_ns - now_ns > EXITS_AT_ONCE * NS_AN_EXIT)
        return false;
    taker->exits_until_ns = MAX(taker->exits_until_ns, now_ns) + NS_AN_EXIT;
    return true;
}

void censuses_take_last(struct census_taker *taker, struct process *process, int64_t now_ns, bool was_killed)
{
    if (!was_killed && !may_keep_exit(taker, process, now_ns))
        return;

    struct ledger_totals totals = ledger_totals(process->memory.ledger, LEDGER_NOW);
    if (ledger_totals(process->memory.ledger, LEDGER_PEAK).kernel > totals.kernel)
        take_peak(taker, process, now_ns);
    totals.time_ns = now_ns;
    take(taker, process,
         (struct census_request){CENSUS_EXIT, LEDGER_NOW, totals, !taker->has_budget || was_killed,
                                 was_killed},
         now_ns);
}

static void answer_for_process(void *context, struct process *process)
{
    const struct sweep *sweep = context;

    if (!process->memory.ledger)
        return;
    poll_kernel(process, sweep->now_ns);

    struct ledger_totals now = ledger_totals(process->memory.ledger, LEDGER_NOW);
    struct ledger_totals peak = ledger_totals(process->memory.ledger, LEDGER_PEAK);
    now.time_ns = MAX(now.time_ns, process->memory.census_shows_ns);
    take(sweep->taker, process, (struct census_request){CENSUS_ASKED, LEDGER_NOW, now, .is_complete = true},
         0);
    if (peak.kernel > now.kernel)
        take(sweep->taker, process,
             (struct census_request){CENSUS_ASKED, LEDGER_PEAK, peak, .is_complete = true}, 0);
}

void censuses_take_all(struct census_taker *taker, int64_t now_ns)
{
    tasks_visit_running(taker->tasks, answer_for_process, &(struct sweep){.taker = taker, .now_ns = now_ns});
}
