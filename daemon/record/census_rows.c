#include "record/census_rows.h"

#include "live/page.h"

/* A census lists the largest holdings whatever their size, and then those that matter. */
#define ROUTINE_ROWS 16
#define LAST_ROWS 64
#define MOST_ROWS 256
#define MOST_COMPLETE_ROWS 4096
#define SHARE_THAT_MATTERS 256
#define SMALL_BYTES (128 << 10)
#define LARGE_BYTES (1 << 20)
#define TOUCHED_SHARE 64

/* A row that stands for all of the process's threads. */
static uint32_t whole_process(struct profile *profile, struct tasks *tasks, struct process *process)
{
    struct thread *thread = LIST_FIRST(&process->threads);

    if (thread) {
        struct thread_row row = *profile_thread(profile, thread_profile_row(tasks, thread));

        process->memory.thread = profile_put_thread(
            profile, &(struct thread_row){.process = row.process, .cgroup = row.cgroup, .comm = row.comm});
    }
    return process->memory.thread;
}

/* A row without addresses: it only names the kind of memory. */
static uint32_t area_row(struct profile *profile, uint32_t process, const struct toucher *toucher)
{
    static const char *const names[] = {
        [AREA_ANON] = "[anon]", [AREA_HEAP] = "[heap]", [AREA_STACK] = "[stack]"};
    struct mapping_row row = {.process = process, .object = toucher->object};

    row.name = toucher->area == AREA_FILE ? profile_object(profile, toucher->object)->path
                                          : profile_string(profile, names[toucher->area]);
    return row.name ? profile_put_mapping(profile, &row) : 0;
}

static struct holding_row holding_of(struct profile *profile, const struct process *process,
                                     const struct ledger_share *share)
{
    const struct toucher *toucher = &share->toucher;
    struct holding_row row = {
        .thread = process_rows_id(process->rows, toucher->thread) ?: process->memory.thread,
        .frame = profile_stack(profile, toucher->stack)->frame,
        .stack = toucher->stack,
        .mapping = area_row(profile, profile_thread(profile, process->memory.thread)->process, toucher),
        .kind = toucher->kind,
        .mode = toucher->mode,
        .cause = toucher->cause,
        .flags = (toucher->is_huge ? FAULT_HUGE : 0) | (toucher->area ? 0 : FAULT_OTHER),
    };

    if (!row.frame && toucher->ip)
        row.frame = profile_put_frame(profile, &(struct frame_row){toucher->ip, share->place});
    return row;
}

static bool is_listed(const struct census_request *request, const struct ledger_share *share, size_t listed)
{
    uint64_t least =
        MIN(MAX(request->totals.tracked * page_size() / SHARE_THAT_MATTERS, SMALL_BYTES), LARGE_BYTES);

    if (request->is_complete)
        return listed < MOST_COMPLETE_ROWS;
    return listed < (request->kind == CENSUS_ROUTINE ? ROUTINE_ROWS : LAST_ROWS) ||
           (listed < MOST_ROWS && MAX(share->pages, share->touched / TOUCHED_SHARE) * page_size() >= least);
}

/*
 * The kernel's count is updated in batches, so we may have slightly more than it says. Tiny holdings give
 * way to it. For the rest it gives way to us, as an estimate, which leaves the larger holdings exact.
 */
static void agree_with_kernel(struct census_row *census, struct ledger_share *shares, size_t count)
{
    for (size_t i = 0; i < count; i++)
        census->tracked_bytes += shares[i].pages * page_size();
    uint64_t excess =
        (census->tracked_bytes - MIN(census->tracked_bytes, census->kernel_bytes)) / page_size();
    if (excess > READING_SLACK_PAGES || census->swapped_bytes)
        return;
    for (size_t i = count; i-- > 0 && shares[i].pages <= READING_SLACK_PAGES;) {
        uint64_t cut = MIN(shares[i].pages, excess);

        shares[i].pages -= cut;
        excess -= cut;
        census->tracked_bytes -= cut * page_size();
    }
    census->kernel_bytes += excess * page_size();
    census->flags |= excess ? CENSUS_BETWEEN_READINGS : 0;
}

static struct census_row census_of(struct live_profile *live, const struct census_request *request,
                                   uint32_t thread)
{
    const struct ledger_totals *totals = &request->totals;

    return (struct census_row){
        .time_ns = live_unix_ns(live, totals->time_ns),
        .thread = thread,
        .kind = request->kind,
        .kernel_bytes = totals->kernel * page_size(),
        .swapped_bytes = totals->swapped * page_size(),
        .shared_bytes = totals->shared * page_size(),
        .flags = (totals->is_sampled ? CENSUS_SAMPLED : 0) | (totals->has_reading ? 0 : CENSUS_UNCHECKED) |
                 (totals->kernel_is_estimate ? CENSUS_BETWEEN_READINGS : 0) |
                 (request->was_killed ? CENSUS_OUT_OF_MEMORY : 0),
    };
}

size_t census_write(struct live_profile *live, struct tasks *tasks, struct process *process,
                    const struct census_request *request)
{
    process_write_rows(tasks, process);

    struct profile *profile = live_rows(live);
    struct census_row census = census_of(live, request, whole_process(profile, tasks, process));
    AUTO_BUFFER struct buffer list = {0};
    size_t listed = 0;

    if (!census.thread || !request->totals.time_ns || profile_find(profile, TABLE_CENSUSES, &census) ||
        ledger_list(process->memory.ledger, request->moment, &list) < 0)
        return 0;

    struct ledger_share *shares = (struct ledger_share *)list.data;
    size_t count = list.size / sizeof(*shares);
    agree_with_kernel(&census, shares, count);

    uint32_t id = profile_put_census(profile, &census);
    struct holding_row rest = {.census = id, .thread = census.thread, .flags = FAULT_OTHER};
    for (const struct ledger_share *share = shares; id && share < shares + count; share++) {
        if (!is_listed(request, share, listed)) {
            rest.resident_bytes += share->pages * page_size();
            rest.touched_bytes += share->touched * page_size();
            continue;
        }

        struct holding_row row = holding_of(profile, process, share);
        row.census = id;
        row.resident_bytes = share->pages * page_size();
        row.touched_bytes = share->touched * page_size();
        profile_put_holding(profile, &row);
        listed++;
    }
    if (rest.resident_bytes || rest.touched_bytes)
        profile_put_holding(profile, &rest);
    return 1 + listed;
}
