#include "record/process_rows.h"

#include "base/clock.h"
#include "model/programs.h"

#define SLOWEST_A_PROCESS 32
#define MAPPINGS_AT_ONCE 2000
#define NS_A_MAPPING (10 * MILLISECOND)
#define DEFERRED_ID (1U << 31)
/* Room for the smallest program, so that its lists need not grow. */
#define USUAL_ROWS 16
#define USUAL_FAULTS 4
#define USUAL_RUNS 56

struct deferred_row {
    enum table_id table;
    union {
        struct thread_row thread;
        struct mapping_row mapping;
        struct release_row release;
    };
};

struct process_rows {
    struct live_profile *live;
    size_t *all_deferred_bytes;
    bool is_deferred;
    bool has_budget;
    int64_t mappings_until_ns; /* each new row of a mapping adds NS_A_MAPPING */
    uint32_t id;
    struct slowest slowest;
    /* While they are deferred: */
    struct process_row process, parent;
    struct usage_row usage;
    struct buffer rows;   /* struct deferred_row */
    struct buffer faults; /* struct recorded_fault */
    struct buffer runs;   /* struct recorded_run */
    uint32_t *ids;        /* afterwards, the profile's id for each of `rows` */
};

struct process_rows *process_rows_new(struct live_profile *live, size_t *all_deferred_bytes,
                                      const struct process_row *process, const struct process_rows *parent,
                                      bool has_budget, bool is_young)
{
    struct process_rows *rows = malloc(sizeof(*rows));

    if (!rows)
        return NULL;
    *rows = (struct process_rows){.live = live,
                                  .all_deferred_bytes = all_deferred_bytes,
                                  .is_deferred = true,
                                  .has_budget = has_budget,
                                  .slowest.capacity = SLOWEST_A_PROCESS,
                                  .process = *process};
    *all_deferred_bytes += sizeof(*rows);
    if (parent)
        rows->parent = *process_rows_process((struct process_rows *)parent);
    if (!has_budget || !is_young)
        process_rows_write(rows);
    return rows;
}

static void end_deferral(struct process_rows *rows)
{
    if (rows->is_deferred)
        *rows->all_deferred_bytes -=
            sizeof(*rows) + rows->rows.capacity + rows->faults.capacity + rows->runs.capacity;
    rows->is_deferred = false;
}

static void release_lists(struct process_rows *rows)
{
    buffer_release(&rows->rows);
    buffer_release(&rows->faults);
    buffer_release(&rows->runs);
}

void process_rows_free(struct process_rows *rows)
{
    if (!rows)
        return;
    end_deferral(rows);
    release_lists(rows);
    buffer_release(&rows->slowest.faults);
    free(rows->ids);
    free(rows);
}

struct process_row *process_rows_process(struct process_rows *rows)
{
    return rows->id ? profile_process(live_rows(rows->live), rows->id) : &rows->process;
}

/* False if the item must go straight to the profile. */
static bool defer(struct process_rows *rows, struct buffer *list, const void *item, size_t size, size_t usual)
{
    if (!rows->is_deferred)
        return false;
    size_t capacity = list->capacity;
    if (!capacity)
        buffer_reserve(list, usual * size);
    bool is_kept = !live_is_followed(rows->live) && buffer_append(list, item, size) == 0;
    *rows->all_deferred_bytes += list->capacity - capacity;
    if (!is_kept)
        process_rows_write(rows);
    return rows->is_deferred;
}

/* A process that makes mappings faster than the budget can store would only have them folded soon after. */
static bool may_add_mapping(struct process_rows *rows)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);

    if (rows->mappings_until_ns - now_ns > MAPPINGS_AT_ONCE * NS_A_MAPPING)
        return false;
    rows->mappings_until_ns = MAX(rows->mappings_until_ns, now_ns) + NS_A_MAPPING;
    return true;
}

static uint32_t write_row(struct process_rows *rows, struct deferred_row *row)
{
    struct profile *profile = live_rows(rows->live);

    if (row->table == TABLE_THREADS) {
        row->thread.process = rows->id;
    } else if (row->table == TABLE_RELEASES) {
        row->release.process = rows->id;
    } else {
        row->mapping.process = rows->id;
        if (!row->mapping.end || (rows->has_budget && !profile_find(profile, TABLE_MAPPINGS, &row->mapping) &&
                                  !may_add_mapping(rows)))
            return stand_in_mapping(live_stand_ins(rows->live), row->mapping);
    }
    return profile_put(profile, row->table, &row->thread);
}

static uint32_t put_row(struct process_rows *rows, struct deferred_row *row)
{
    if (defer(rows, &rows->rows, row, sizeof(*row), USUAL_ROWS))
        return DEFERRED_ID | (uint32_t)(rows->rows.size / sizeof(*row) - 1);
    return write_row(rows, row);
}

uint32_t process_rows_put_thread(struct process_rows *rows, struct thread_row thread)
{
    return put_row(rows, &(struct deferred_row){TABLE_THREADS, .thread = thread});
}

uint32_t process_rows_put_mapping(struct process_rows *rows, struct mapping_row mapping)
{
    return put_row(rows, &(struct deferred_row){TABLE_MAPPINGS, .mapping = mapping});
}

uint32_t process_rows_put_release(struct process_rows *rows, struct release_row release)
{
    return put_row(rows, &(struct deferred_row){TABLE_RELEASES, .release = release});
}

void process_rows_put_usage(struct process_rows *rows, uint64_t cpu_ns, uint64_t memory_limit)
{
    struct usage_row *usage = &rows->usage;

    *usage = (struct usage_row){rows->id, MAX(usage->cpu_ns, cpu_ns), memory_limit ?: usage->memory_limit,
                                usage->memory_needed};
    if (!rows->is_deferred && (usage->cpu_ns || usage->memory_limit || usage->memory_needed))
        profile_put_usage(live_rows(rows->live), usage);
}

void process_rows_put_memory_needed(struct process_rows *rows, uint64_t bytes)
{
    rows->usage.memory_needed = bytes;
    process_rows_put_usage(rows, 0, 0);
}

uint32_t process_rows_id(const struct process_rows *rows, uint32_t id)
{
    ASSERT(!rows->is_deferred);
    if (!(id & DEFERRED_ID))
        return id;
    return rows->ids ? rows->ids[id & ~DEFERRED_ID] : 0;
}

static void use_profile_ids(const struct process_rows *rows, struct fault_row *fault)
{
    fault->thread = process_rows_id(rows, fault->thread);
    fault->mapping = process_rows_id(rows, fault->mapping);
    fault->release = process_rows_id(rows, fault->release);
}

void process_rows_add_fault(struct process_rows *rows, const struct recorded_fault *fault)
{
    if (defer(rows, &rows->faults, fault, sizeof(*fault), USUAL_FAULTS))
        return;
    struct recorded_fault written;
    if ((fault->row.thread | fault->row.mapping | fault->row.release) & DEFERRED_ID) {
        written = *fault;
        use_profile_ids(rows, &written.row);
        fault = &written;
    }
    live_add_fault(rows->live, fault, &rows->slowest);
}

static void use_profile_ids_in_run(const struct process_rows *rows, struct recorded_run *run)
{
    run->thread = process_rows_id(rows, run->thread);
    run->mapping = process_rows_id(rows, run->mapping);
}

void process_rows_add_run(struct process_rows *rows, const struct recorded_run *run)
{
    if (defer(rows, &rows->runs, run, sizeof(*run), USUAL_RUNS))
        return;

    struct recorded_run written = *run;
    use_profile_ids_in_run(rows, &written);
    live_add_runs(rows->live, &written, 1);
}

bool process_rows_are_deferred(const struct process_rows *rows)
{
    return rows->is_deferred;
}

bool process_rows_have_parent(const struct process_rows *rows)
{
    return rows->parent.host_pid != 0;
}

bool process_rows_are_child_of(const struct process_rows *rows, const struct process_rows *parent)
{
    return rows->parent.host_pid == parent->process.host_pid &&
           rows->parent.started_ns == parent->process.started_ns;
}

/* Samples are left out: the budget has paid for them already. */
size_t process_rows_deferred_count(const struct process_rows *rows)
{
    const struct recorded_fault *faults = (const struct recorded_fault *)rows->faults.data;
    size_t count =
        1 + rows->rows.size / sizeof(struct deferred_row) + rows->runs.size / sizeof(struct recorded_run);

    for (size_t i = 0; i < rows->faults.size / sizeof(*faults); i++)
        count += !faults[i].row.stack;
    return count;
}

/* A program lies at another address in each run, so its stand-in's rows have none. */
static void strip_row(struct stand_ins *stand_ins, struct deferred_row *row)
{
    if (row->table == TABLE_THREADS) {
        row->thread = (struct thread_row){
            .name = row->thread.name, .cgroup = row->thread.cgroup, .comm = row->thread.comm};
    } else if (row->table == TABLE_RELEASES) {
        row->release.stack = stand_in_stack(stand_ins, row->release.stack);
    } else {
        row->mapping.end = 0; /* So write_row() takes its stand-in. */
        row->mapping.origin = stand_in_stack(stand_ins, row->mapping.origin);
    }
}

static void strip_fault(struct stand_ins *stand_ins, struct recorded_fault *fault)
{
    fault->row.stack = stand_in_stack(stand_ins, fault->row.stack);
    fault->ip = fault->place ? 0 : fault->ip;
    fault->page = MIN(fault->page, PAGE_UNLISTED);
}

static void write_fault(struct process_rows *rows, struct recorded_fault *fault, bool is_joined)
{
    if (is_joined)
        strip_fault(live_stand_ins(rows->live), fault);
    use_profile_ids(rows, &fault->row);
    live_add_fault(rows->live, fault, is_joined ? NULL : &rows->slowest);
}

static void write_lists(struct process_rows *rows, bool is_joined)
{
    struct deferred_row *deferred = (struct deferred_row *)rows->rows.data;
    struct recorded_fault *faults = (struct recorded_fault *)rows->faults.data;
    struct recorded_run *runs = (struct recorded_run *)rows->runs.data;
    size_t row_count = rows->rows.size / sizeof(*deferred), run_count = rows->runs.size / sizeof(*runs);

    end_deferral(rows);
    rows->ids = row_count ? calloc(row_count, sizeof(*rows->ids)) : NULL;
    for (size_t i = 0; is_joined && i < row_count; i++)
        strip_row(live_stand_ins(rows->live), &deferred[i]);
    for (size_t i = 0; rows->ids && i < row_count; i++)
        rows->ids[i] = write_row(rows, &deferred[i]);
    for (size_t i = 0; i < rows->faults.size / sizeof(*faults); i++)
        write_fault(rows, &faults[i], is_joined);
    for (size_t i = 0; i < run_count; i++) {
        use_profile_ids_in_run(rows, &runs[i]);
        runs[i].ip = is_joined && runs[i].place ? 0 : runs[i].ip;
    }
    live_add_runs(rows->live, runs, run_count);
    release_lists(rows);
}

static void write_process_row(struct process_rows *rows)
{
    struct profile *profile = live_rows(rows->live);
    struct process_row row = *process_rows_process(rows);

    row.parent = process_rows_have_parent(rows) ? profile_find(profile, TABLE_PROCESSES, &rows->parent) : 0;
    rows->id = profile_put_process(profile, &row);
}

uint32_t process_rows_write_thread(struct process_rows *rows, uint32_t id)
{
    if (!rows->is_deferred)
        return process_rows_id(rows, id);
    write_process_row(rows);
    return write_row(rows, (struct deferred_row *)rows->rows.data + (id & ~DEFERRED_ID));
}

void process_rows_write(struct process_rows *rows)
{
    if (!rows->is_deferred)
        return;
    write_process_row(rows);
    write_lists(rows, false);
    process_rows_put_usage(rows, 0, 0);
}

void process_rows_join_program(struct process_rows *rows)
{
    struct profile *profile = live_rows(rows->live);

    rows->process = *process_rows_process(rows);
    ASSERT(rows->is_deferred && rows->process.exited_ns);
    if (!rows->faults.size && !rows->runs.size)
        return;
    rows->id = rows->usage.process = stand_in_put(profile, &rows->process);
    write_lists(rows, true);
    rows->usage.cpu_ns += profile_usage(profile, profile_find(profile, TABLE_USAGE, &rows->usage))->cpu_ns;
    process_rows_put_usage(rows, 0, 0);
}

void process_rows_visit_roots(struct process_rows *rows, root_visitor *visitor, void *state)
{
    ASSERT(!rows->is_deferred);
    free(TAKE(rows->ids));
    visitor(state, TABLE_PROCESSES, &rows->id);
    slowest_visit(&rows->slowest, visitor, state);
}

void process_rows_export_slowest(const struct process_rows *rows)
{
    slowest_export(&rows->slowest, live_rows(rows->live));
}
