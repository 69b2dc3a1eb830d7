/* Sums faults by time and cause. */
#include "base/clock.h"
#include "base/table.h"
#include "query/estimate.h"
#include "spread.h"

#include <errno.h>

#define SHORTEST_STEP MILLISECOND

static bool is_charted(struct filter *filter, const struct fault_row *fault)
{
    return !(fault->flags & FAULT_UNTRACED) && fault->count && filter_fault(filter, fault);
}

static struct time_axis axis_for(const struct profile *profile, struct filter *filter, uint32_t most_steps)
{
    struct span all = {INT64_MAX, INT64_MIN};
    bool has_clock = false;

    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        has_clock |= profile_source(profile, id)->clock != SOURCE_CLOCK_NONE;
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (is_charted(filter, fault))
            all =
                (struct span){MIN(all.first_ns, fault->span.first_ns), MAX(all.last_ns, fault->span.last_ns)};
    }
    if (!has_clock || all.first_ns > all.last_ns)
        return (struct time_axis){0};

    uint64_t length = (uint64_t)all.last_ns - (uint64_t)all.first_ns;
    uint64_t step = (length / most_steps / SHORTEST_STEP + 1) * SHORTEST_STEP;
    return (struct time_axis){all.first_ns, (int64_t)step, (uint32_t)(length / step + 1)};
}

static int spread_fault(struct table *cells, const struct time_axis *axis, uint32_t process,
                        const struct fault_row *fault)
{
    unsigned cause = fault->cause < CAUSE_SLOTS ? fault->cause : CAUSE_UNKNOWN;
    uint32_t first = axis_step(axis, fault->span.first_ns), last = axis_step(axis, fault->span.last_ns);

    for (uint32_t step = first; step <= last; step++) {
        struct timeline_cell *cell = table_upsert(cells, (uint32_t[]){process, step});
        double share = step_share(axis, fault->span, fault->count, step);

        if (!cell)
            return -ENOMEM;
        cell->count[cause] += share * (double)fault->count;
        cell->time_ns[cause] += share * (double)fault->time_ns;
    }
    return 0;
}

static uint64_t by_time(UNUSED void *profile, const struct fault_row *fault)
{
    return fault->bucket_ns;
}

static uint64_t by_time_and_process(void *profile, const struct fault_row *fault)
{
    return grouping_add(grouping_add(0, fault->bucket_ns), profile_thread(profile, fault->thread)->process);
}

int timeline_new(struct profile *profile, const struct query *query, uint32_t most_steps, bool per_process,
                 struct time_axis *axis, struct table **out)
{
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(table_free) struct table *cells = NULL;
    AUTO(profile_free) struct profile *view = NULL;
    struct grouping grouping = {per_process ? by_time_and_process : by_time, profile, .by_cause = true};
    int r = filter_new(profile, query, &filter) ?: profile_estimate(profile, query, grouping, &view)
                ?: table_new(sizeof(struct timeline_cell), offsetof(struct timeline_cell, count), INT32_MAX,
                             &cells);

    if (r < 0)
        return r;
    profile = view ?: profile;
    *axis = axis_for(profile, filter, most_steps);
    for (uint32_t id = 1; r >= 0 && axis->steps && id <= profile_count(profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (is_charted(filter, fault))
            r = spread_fault(cells, axis, per_process ? profile_thread(profile, fault->thread)->process : 0,
                             fault);
    }
    if (r >= 0)
        *out = TAKE(cells);
    return r;
}
