#include "record/deferral.h"

#include "base/clock.h"
#include "live/row_shares.h"

#include <errno.h>
#include <sys/queue.h>

#define YOUNG_NS SECOND
#define LONGEST_WAIT_NS (6 * SECOND) /* for the end of a run whose program is over its share */
#define BYTES_A_RECORD_BYTE 4        /* the most that deferred rows grow by */

struct deferred_process {
    TAILQ_ENTRY(deferred_process) link;
    struct process_rows *rows;
    int64_t began_ns;
    uint64_t program;
    bool is_listed;
    bool is_closed;
    bool is_over_share; /* as it began, or as it ended */
};

struct deferral {
    TAILQ_HEAD(deferred_list, deferred_process) processes; /* oldest first */
    size_t bytes, max_bytes;
    size_t bytes_until_check;
    bool has_budget;
    double scarcity;
    struct row_shares shares;
};

int deferral_new(size_t max_bytes, struct deferral **out)
{
    struct deferral *deferral = calloc(1, sizeof(*deferral));

    if (!deferral)
        return -ENOMEM;
    TAILQ_INIT(&deferral->processes);
    deferral->max_bytes = max_bytes;
    *out = deferral;
    return 0;
}

static void unlist(struct deferral *deferral, struct deferred_process *process)
{
    if (process->is_listed)
        TAILQ_REMOVE(&deferral->processes, process, link);
    process->is_listed = false;
    if (process->is_closed) {
        process_rows_free(process->rows);
        free(process);
    }
}

void deferral_free(struct deferral *deferral)
{
    for (struct deferred_process *process = deferral ? TAILQ_FIRST(&deferral->processes) : NULL, *next;
         process; process = next) {
        next = TAILQ_NEXT(process, link);
        unlist(deferral, process);
    }
    free(deferral);
}

void deferral_set_budget(struct deferral *deferral, double percent)
{
    deferral->has_budget = percent > 0;
    row_shares_set_budget(&deferral->shares, percent);
}

void deferral_set_scarcity(struct deferral *deferral, double scarcity)
{
    deferral->scarcity = scarcity;
}

struct deferred_process *deferral_open(struct deferral *deferral, struct live_profile *live,
                                       const struct process_row *process, const struct process_rows *parent,
                                       bool is_young, int64_t now_ns)
{
    AUTO_FREE struct deferred_process *opened = malloc(sizeof(*opened));
    struct process_rows *rows =
        opened ? process_rows_new(live, &deferral->bytes, process, parent, deferral->has_budget, is_young)
               : NULL;

    if (!rows)
        return NULL;
    *opened = (struct deferred_process){.rows = rows,
                                        .began_ns = now_ns,
                                        .program = process->binary ^ process->uid_plus_one,
                                        .is_listed = process_rows_are_deferred(rows)};
    opened->is_over_share = !row_shares_have_room(&deferral->shares, opened->program, now_ns);
    if (opened->is_listed)
        TAILQ_INSERT_TAIL(&deferral->processes, opened, link);
    return TAKE(opened);
}

struct process_rows *deferred_rows(const struct deferred_process *process)
{
    return process->rows;
}

/* True, and the program is charged, if it is within its share. */
static bool charge_program(struct deferral *deferral, const struct deferred_process *process, int64_t now_ns)
{
    return row_shares_have_room(&deferral->shares, process->program, now_ns) &&
           row_shares_take(&deferral->shares, process->program,
                           (size_t)((double)process_rows_deferred_count(process->rows) * deferral->scarcity),
                           now_ns);
}

/* It is charged now and not when it is written, so that the next runs begin with what is left. */
void deferral_close(struct deferral *deferral, struct deferred_process *process, int64_t now_ns)
{
    process->is_closed = true;
    if (!process_rows_are_deferred(process->rows))
        unlist(deferral, process);
    else if (!process->is_over_share)
        process->is_over_share = !charge_program(deferral, process, now_ns);
}

bool deferred_is_in_flood(const struct deferred_process *process)
{
    return process->is_over_share && process_rows_are_deferred(process->rows);
}

bool deferral_is_within_share(const struct deferral *deferral, const struct deferred_process *process)
{
    return !process_rows_are_deferred(process->rows) ||
           (!process->is_over_share &&
            row_shares_have_room(&deferral->shares, process->program, process->began_ns));
}

/* A child's row refers to its parent's, which is older. */
void deferral_write(struct deferral *deferral, struct deferred_process *process)
{
    if (!process->is_listed)
        return;

    struct deferred_process *parent = process_rows_have_parent(process->rows) ? process : NULL;
    while (parent && !process_rows_are_child_of(process->rows, parent->rows))
        parent = TAILQ_PREV(parent, deferred_list, link);
    if (parent)
        process_rows_write(parent->rows);
    charge_program(deferral, process, process->began_ns);
    process_rows_write(process->rows);
    unlist(deferral, process);
}

/* False if the rows stay deferred. */
static bool write_process(struct deferral *deferral, struct deferred_process *process, bool is_urgent,
                          int64_t now_ns)
{
    struct process_rows *rows = process->rows;

    if (!process_rows_are_deferred(rows))
        return true;
    if (process->is_closed) {
        (process->is_over_share ? process_rows_join_program : process_rows_write)(rows);
        return true;
    }
    bool is_within_share = !process->is_over_share && charge_program(deferral, process, now_ns);
    if (!is_within_share && !is_urgent && now_ns - process->began_ns < YOUNG_NS)
        return false;
    process_rows_write(rows);
    return true;
}

static bool has_waited_enough(const struct deferral *deferral, const struct deferred_process *process,
                              int64_t now_ns)
{
    return !process->is_closed &&
           now_ns - process->began_ns >=
               (deferral_is_within_share(deferral, process) ? YOUNG_NS : LONGEST_WAIT_NS);
}

static void flush_some(struct deferral *deferral, enum deferral_reason reason, bool is_urgent, int64_t now_ns)
{
    for (struct deferred_process *process = TAILQ_FIRST(&deferral->processes), *next; process;
         process = next) {
        bool is_due = reason != DEFERRAL_FOR_MEMORY || deferral->bytes > deferral->max_bytes / 2 ||
                      has_waited_enough(deferral, process, now_ns);

        next = TAILQ_NEXT(process, link);
        if (reason == DEFERRAL_FOR_ANSWER)
            process_rows_write(process->rows);
        if (is_due && write_process(deferral, process, is_urgent, now_ns))
            unlist(deferral, process);
    }
}

void deferral_flush(struct deferral *deferral, enum deferral_reason reason, int64_t now_ns)
{
    flush_some(deferral, reason, reason == DEFERRAL_FOR_FOLD, now_ns);
    if (deferral->bytes > deferral->max_bytes / 4 * 3)
        flush_some(deferral, DEFERRAL_FOR_MEMORY, true, now_ns);
    deferral->bytes_until_check = (deferral->max_bytes - deferral->bytes) / BYTES_A_RECORD_BYTE;
}

bool deferral_needs_check(struct deferral *deferral, size_t record_bytes)
{
    deferral->bytes_until_check -= MIN(record_bytes, deferral->bytes_until_check);
    return !deferral->bytes_until_check && !TAILQ_EMPTY(&deferral->processes);
}
