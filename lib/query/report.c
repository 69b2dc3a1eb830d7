/* Groups faults in one pass, ranks the groups, and sums the shown ones in a second. */
#include "report_private.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "model/samples.h"
#include "query/filter.h"

#include <errno.h>

/* Keys are worked out this far ahead of their lookups, which then find their slots in the cache. */
#define BATCH 32
/* If most faults in these are groups of their own, the index is sized for the rest to be alike. */
#define TELLING_BATCHES 128
#define ROWS_AHEAD 64 /* the CPU's own prefetching stops at each page's end */

struct batch {
    size_t count;
    uint32_t ids[BATCH];
    const struct fault_row *faults[BATCH];
    struct packed_keys keys[BATCH];
    uint32_t hashes[BATCH];
};

static int add_batch(struct report *report, struct batch *batch, uint32_t *group_of_fault)
{
    enum query_sort sort = query_sort(report->query);

    for (size_t i = 0; i < batch->count; i++)
        keys_pack(report->keys, batch->faults[i], &batch->keys[i]);
    for (size_t i = 0; i < batch->count; i++)
        batch->hashes[i] = table_prefetch(report->groups, &batch->keys[i]);
    for (size_t i = 0; i < batch->count; i++) {
        int r = table_intern_hashed(report->groups, &batch->keys[i], batch->hashes[i],
                                    &group_of_fault[batch->ids[i]]);

        if (r < 0)
            return r;

        struct weight *weight = weight_of_group(report, group_of_fault[batch->ids[i]]);
        weight->count += batch->faults[i]->count;
        if (sort != SORT_COUNT) {
            struct sums sums = {0};

            sums_add(&sums, batch->faults[i]);
            weight->measure += sort == SORT_TIME ? sums.time_ns : sums.major;
            weight->timed += sums.timed;
            if (report->view) {
                weight->time_left.count += sums.time_left.count;
                weight->time_left.typical_count += sums.time_left.typical_count;
                weight->time_left.typical_sum += sums.time_left.typical_sum;
            }
        }
    }
    batch->count = 0;
    return 0;
}

static int64_t bucket_that_holds(struct span span)
{
    static const int64_t sizes[] = {SECOND, MINUTE, 10 * MINUTE, HOUR};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        if (span.first_ns / sizes[i] == span.last_ns / sizes[i])
            return sizes[i];
    return DAY;
}

static void add_to_totals(struct report *report, const struct fault_row *fault, bool by_time)
{
    sums_add(&report->totals, fault);
    report->window.first_ns = MIN(report->window.first_ns, fault->span.first_ns);
    report->window.last_ns = MAX(report->window.last_ns, fault->span.last_ns);
    if (by_time && keys_interval_start(report->keys, fault->span.last_ns) > fault->span.first_ns)
        report->bucket_ns = MAX(report->bucket_ns, bucket_that_holds(fault->span));
}

static int group_faults(struct report *report, uint32_t *group_of_fault)
{
    AUTO(filter_free) struct filter *filter = NULL;
    int r = filter_new(report->profile, report->query, &filter);
    uint32_t count = profile_count(report->profile, TABLE_FAULTS);
    const struct fault_row *faults = profile_fault(report->profile, 0);
    bool by_time = query_groups_by(report->query, KEY_TIME);
    struct span reach = query_reach(report->query);
    struct batch batch = {0};
    uint32_t batches = 0;

    for (uint32_t id = 1; r >= 0 && id <= count; id++) {
        const struct fault_row *fault = &faults[id];

        __builtin_prefetch(&faults[MIN(id + ROWS_AHEAD, count)].span);
        if (fault->span.last_ns < reach.first_ns || fault->span.first_ns > reach.last_ns)
            continue;
        if (!filter_fault(filter, fault)) {
            bool is_unjudged = filter_cannot_judge(filter, fault);

            report->unjudged += is_unjudged ? fault->count : 0;
            if (filter_judges_by_sample(filter, fault) && !(is_unjudged && fault->flags & FAULT_SKIPPED))
                report->sampled_out += fault->count;
        } else if (fault->flags & FAULT_UNTRACED) {
            report->untraced += fault->count;
        } else if (fault->count) {
            add_to_totals(report, fault, by_time);
            batch.ids[batch.count] = id;
            batch.faults[batch.count++] = fault;
        }
        if (batch.count < BATCH)
            continue;
        r = add_batch(report, &batch, group_of_fault);
        if (++batches == TELLING_BATCHES && table_count(report->groups) > TELLING_BATCHES * BATCH / 4 * 3)
            table_reserve_index(report->groups, (uint64_t)table_count(report->groups) * count / id);
    }
    r = r ?: add_batch(report, &batch, group_of_fault);
    if (r < 0)
        return r;
    report->group_count = table_count(report->groups);
    report->window_exact = !report->bucket_ns && !filter_overran_window(filter);
    report->lost = filter_lost(filter, LOSS_FAULTS);
    return 0;
}

static int add_to_shown(struct report *report, uint32_t place, uint32_t id)
{
    const struct fault_row *fault = profile_fault(report->profile, id);
    struct group *group = &report->shown[place];

    if (!group->fault) {
        struct packed_keys packed;

        group->other = keys_pack(report->keys, fault, &packed);
    }
    group->fault = fault;
    sums_add(&group->sums, fault);
    if (!fault->latency)
        return 0;

    struct latency_bin *bin =
        table_upsert(report->latencies, &(struct latency_bin){.place = place, .latency = fault->latency});
    if (!bin)
        return -ENOMEM;
    bin->count += fault->count;
    bin->time_ns += fault->time_ns;
    return 0;
}

/* Turns each fault's group into that group's place among the shown, or 0. */
static int sum_shown(struct report *report, uint32_t *of_fault)
{
    AUTO_FREE uint32_t *place_of_group = calloc(report->group_count + 1, sizeof(uint32_t));
    uint32_t count = profile_count(report->profile, TABLE_FAULTS);
    int r = place_of_group ? report_rank(report, place_of_group) : -ENOMEM;

    table_free(TAKE(report->groups));
    report->shown = calloc(report->shown_count + 1, sizeof(*report->shown));
    if (r < 0 || !report->shown)
        return -ENOMEM;
    r = table_new(sizeof(struct latency_bin), offsetof(struct latency_bin, count), UINT32_MAX,
                  &report->latencies);
    for (uint32_t id = 1; r >= 0 && id <= count; id++) {
        of_fault[id] = place_of_group[of_fault[id]];
        if (of_fault[id])
            r = add_to_shown(report, of_fault[id], id);
    }
    return r;
}

int report_new(struct profile *profile, const struct query *query, struct report **out)
{
    AUTO(report_free) struct report *report = malloc(sizeof(*report));
    size_t weight_size = query_sort(query) == SORT_COUNT       ? offsetof(struct weight, measure)
                         : profile_has_skipped_faults(profile) ? sizeof(struct weight)
                                                               : offsetof(struct weight, time_left);

    if (!report)
        return -ENOMEM;
    *report = (struct report){
        .profile = profile,
        .query = query,
        .window = {INT64_MAX, INT64_MIN},
    };

    if (keys_new(profile, query, &report->keys) < 0 || report_estimate(report) < 0)
        return -ENOMEM;

    size_t count = profile_count(report->profile, TABLE_FAULTS);
    AUTO_FREE uint32_t *of_fault = calloc(count + 1, sizeof(uint32_t));
    if (!of_fault)
        return -ENOMEM;
    report->weight_offset = keys_packed_size(report->keys);
    if (table_new(report->weight_offset + weight_size, report->weight_offset, UINT32_MAX, &report->groups) <
        0)
        return -ENOMEM;
    advise_huge_pages(of_fault, count * sizeof(uint32_t));
    table_reserve(report->groups, count);

    int r = group_faults(report, of_fault) ?: sum_shown(report, of_fault) ?: report_find_estimates(report, of_fault);
    if (r == 0)
        *out = TAKE(report);
    return r;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    keys_free(report->keys);
    profile_free(report->view);
    table_free(report->groups);
    table_free(report->latencies);
    free(report->shown);
    free(report);
}

size_t report_count(const struct report *report)
{
    return report->shown_count;
}

const struct group *report_group(const struct report *report, size_t index)
{
    return &report->shown[index + 1];
}

const struct sums *report_totals(const struct report *report)
{
    return &report->totals;
}
