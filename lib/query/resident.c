/* Chooses a census for each process, and collects the holdings that pass the filters. */
#include "resident_private.h"

#include "base/clock.h"
#include "model/samples.h"

#include <errno.h>

#define NEAR_TIE_SHARE 50
#define LATEST_SAVE_NS (2 * MINUTE) /* history may not have the last moments of a run of faultd */

static const struct census_row *census_at(const struct resident *resident, struct census_series series,
                                          size_t i)
{
    return profile_census(resident->profile, series.ids[i]);
}

/* Where the kernel has reclaimed pages, nothing says whose. So all give up the same part. */
static uint64_t within_kernel(const struct census_row *census, uint64_t bytes)
{
    return census->tracked_bytes <= census->kernel_bytes
               ? bytes
               : (uint64_t)((unsigned __int128)bytes * census->kernel_bytes / census->tracked_bytes);
}

/* Adds a census's holdings, as they are at `time_ns` or else as they were earlier. Returns their sums. */
static struct held_sums add_holdings(struct resident *resident, uint32_t id, int64_t time_ns, bool is_earlier)
{
    const struct census_row *census = profile_census(resident->profile, id);
    bool is_estimate = census->flags & CENSUS_SAMPLED || census->tracked_bytes > census->kernel_bytes;
    struct held_sums total = {0};

    if (!id)
        return total;
    HOLDINGS_FOREACH (&resident->index, id, holding) {
        uint64_t bytes = within_kernel(census, holding->resident_bytes);
        struct held held = {holding_as_fault(holding),
                            {bytes, holding->touched_bytes, 0, is_estimate, false}};

        resident->totals.earlier_is_incomplete |= is_earlier && bytes && holding->flags & FAULT_OTHER;
        if (!filter_fault(resident->selection.filter, &held.fault))
            continue;
        if (is_earlier)
            held.sums = (struct held_sums){.earlier = bytes, .earlier_is_estimate = is_estimate};
        held.fault.span = (struct span){time_ns, time_ns};
        held_sums_add(&total, &held.sums);
        buffer_append(&resident->held, &held, sizeof(held));
    }
    return total;
}

static bool is_older_than_its_source(const struct profile *profile, const struct process_row *process,
                                     int64_t time_ns)
{
    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);

        if (source->host == process->host && process->started_ns < source->began_ns &&
            source->began_ns <= time_ns)
            return true;
    }
    return false;
}

static void add_to_totals(struct resident *resident, uint32_t process_id, const struct census_row *census)
{
    const struct process_row *process = profile_process(resident->profile, process_id);
    struct resident_totals *totals = &resident->totals;
    uint64_t attributed = MIN(census->tracked_bytes, census->kernel_bytes);

    totals->kernel += census->kernel_bytes;
    totals->unattributed += census->kernel_bytes - attributed;
    totals->reclaimed += census->tracked_bytes - attributed;
    totals->swapped += census->swapped_bytes;
    totals->shared += census->shared_bytes;
    totals->processes++;
    totals->exited += process->exited_ns != 0;
    totals->unchecked += (census->flags & CENSUS_UNCHECKED) != 0;
    totals->older += is_older_than_its_source(resident->profile, process, census->time_ns);
    if (census->flags & CENSUS_OUT_OF_MEMORY && !totals->killed++)
        totals->first_killed = process_id;
    totals->kernel_is_estimate |= census->flags & (CENSUS_BETWEEN_READINGS | CENSUS_UNCHECKED);
    totals->is_sampled |= census->flags & CENSUS_SAMPLED;
    totals->span = span_union(totals->span, (struct span){census->time_ns, census->time_ns});
}

/* A process whose exit was never seen is known to live only as long as faultd went on watching. */
static bool is_alive_at(const struct profile *profile, uint32_t process_id, int64_t census_ns,
                        int64_t time_ns)
{
    const struct process_row *process = profile_process(profile, process_id);
    int64_t watched_until_ns = INT64_MIN, latest_ns = INT64_MIN;

    if (process->exited_ns)
        return time_ns <= process->exited_ns;
    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);

        if (source->host != process->host)
            continue;
        if (source->began_ns <= census_ns)
            watched_until_ns = MAX(watched_until_ns, source->ended_ns);
        else if (source->began_ns <= time_ns)
            return false;
        latest_ns = MAX(latest_ns, source->ended_ns);
    }
    return time_ns <= watched_until_ns || (watched_until_ns == latest_ns &&
                                           (uint64_t)time_ns - (uint64_t)watched_until_ns <= LATEST_SAVE_NS);
}

/* A routine census may be ahead of its holdings, or stale under swap. So the ledger's own peak wins a near
 * tie. */
static uint64_t claim_to_peak(const struct census_row *census, bool has_own_peak)
{
    if (census->kind != CENSUS_ROUTINE)
        return census->kernel_bytes + census->kernel_bytes / NEAR_TIE_SHARE;
    return has_own_peak && census->flags & CENSUS_BETWEEN_READINGS && census->swapped_bytes
               ? 0
               : census->kernel_bytes;
}

static size_t find_peak(const struct resident *resident, struct census_series series)
{
    bool has_own_peak = !query_has(resident->query, QUERY_SINCE) &&
                        !query_has(resident->query, QUERY_UNTIL) &&
                        census_at(resident, series, series.count - 1)->kind >= CENSUS_ASKED;
    size_t peak = series.count - 1;

    for (size_t i = peak; i-- > 0;)
        if (claim_to_peak(census_at(resident, series, i), has_own_peak) >
            claim_to_peak(census_at(resident, series, peak), has_own_peak))
            peak = i;
    return peak;
}

/* The last census up to that time, or 0. */
static uint32_t census_by(const struct resident *resident, struct census_series series, int64_t time_ns)
{
    size_t count = census_series_until(resident->profile, series, time_ns);

    return count ? series.ids[count - 1] : 0;
}

/* The process as each interval ended. */
static int add_intervals(struct resident *resident, struct census_series series, int64_t since_ns,
                         int64_t end_ns)
{
    int64_t interval_ns = query_interval_ns(resident->query);
    int64_t first_ns = MAX(MAX(census_at(resident, series, 0)->time_ns, since_ns), 0);
    int64_t count = MAX(end_ns, first_ns) / interval_ns - first_ns / interval_ns + 1;

    if (count > RESIDENT_MAX_INTERVALS)
        return -E2BIG;
    for (int64_t i = 0; i < count && !resident->held.error; i++) {
        int64_t start_ns = (first_ns / interval_ns + i) * interval_ns;

        add_holdings(resident,
                     census_by(resident, series, i + 1 < count ? start_ns + interval_ns - 1 : INT64_MAX),
                     start_ns, false);
        add_holdings(resident, census_by(resident, series, MAX(start_ns - 1, since_ns)), start_ns, true);
    }
    return 0;
}

static int64_t end_of_profile(const struct profile *profile)
{
    int64_t end_ns = 0;

    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        end_ns = MAX(end_ns, profile_source(profile, id)->ended_ns);
    return end_ns;
}

static int add_process(struct resident *resident, struct census_series series)
{
    const struct process_row *process = profile_process(resident->profile, series.process);
    int64_t since_ns = 0, until_ns = 0;

    query_window(resident->query, process->started_ns, &since_ns, &until_ns);
    size_t chosen = resident->moment == RESIDENT_AT_PEAK ? find_peak(resident, series) : series.count - 1;
    const struct census_row *census = census_at(resident, series, chosen);
    if (resident->moment == RESIDENT_AT_UNTIL &&
        !is_alive_at(resident->profile, series.process, census->time_ns, until_ns))
        return 0;

    size_t size = resident->held.size;
    struct held_sums now = add_holdings(resident, series.ids[chosen], census->time_ns, false);
    struct held_sums earlier =
        add_holdings(resident, census_by(resident, series, since_ns), census->time_ns, true);
    held_sums_add(&resident->totals.held, &now);
    held_sums_add(&resident->totals.held, &earlier);
    add_to_totals(resident, series.process, census);
    if (!query_groups_by(resident->query, KEY_TIME))
        return 0;
    resident->held.size = size;
    return add_intervals(resident, series, since_ns,
                         MIN(until_ns, process->exited_ns ?: end_of_profile(resident->profile)));
}

static int add_processes(struct resident *resident)
{
    int r = 0;

    for (struct census_series series = {0}; r == 0 && census_series_next(&resident->index, &series);) {
        struct census_series kept = census_selection_of(&resident->selection, series);

        r = kept.count ? add_process(resident, kept) : 0;
    }
    return r ?: resident->held.error;
}

static int make_faults(struct resident *resident)
{
    if (profile_new_view(resident->profile, &resident->as_faults) < 0)
        return -ENOMEM;
    HELD_FOREACH (resident, held) {
        struct fault_row fault = held->fault;

        fault.count = held->sums.resident;
        fault.flags |= held->sums.is_estimate ? FAULT_ESTIMATED : 0;
        if (fault.count)
            profile_put_fault(resident->as_faults, &fault);
    }
    return profile_error(resident->as_faults);
}

int resident_new(struct profile *profile, const struct query *query, enum resident_moment moment,
                 struct resident **out)
{
    if (!sources_with(profile, SOURCE_CENSUSES) && profile_count(profile, TABLE_SOURCES))
        return -ENODATA;

    AUTO(resident_free) struct resident *resident = malloc(sizeof(*resident));
    if (!resident)
        return -ENOMEM;
    *resident =
        (struct resident){.profile = profile, .moment = moment, .totals.span = {INT64_MAX, INT64_MIN}};

    int r =
        query_copy(query, &resident->query) ?: census_selection_init(&resident->selection, profile, query);
    r = r ?: census_index_init(&resident->index, profile) ?: add_processes(resident) ?: make_faults(resident);
    if (r == 0)
        *out = TAKE(resident);
    return r;
}

void resident_free(struct resident *resident)
{
    if (!resident)
        return;
    profile_free(resident->as_faults);
    buffer_release(&resident->held);
    census_index_release(&resident->index);
    census_selection_release(&resident->selection);
    query_free(resident->query);
    free(resident);
}

struct profile *resident_as_faults(const struct resident *resident)
{
    return resident->as_faults;
}

const struct query *resident_query(const struct resident *resident)
{
    return resident->selection.query;
}
