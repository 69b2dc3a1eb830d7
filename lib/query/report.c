#include "report_private.h"

#include "query/filter.h"

#include <errno.h>

/* Where a group goes in the answer: by each field in turn, highest first. */
struct rank {
    uint64_t section_measure; /* of all groups that share its value of `per` */
    uint64_t section;
    uint64_t measure;
    uint64_t count;
    uint32_t group;
};

struct section {
    uint64_t value;
    uint64_t measure;
};

static int add_to_group(struct report *report, uint32_t fault_id, uint32_t *group_id)
{
    const struct fault_row *fault = profile_fault(report->profile, fault_id);
    const enum query_key *keys = NULL;
    size_t key_count = query_keys(report->query, &keys);
    uint64_t values[KEY_COUNT + 1];
    bool other = false;

    for (size_t i = 0; i < key_count; i++) {
        values[i] = keys_value(report->keys, keys[i], fault);
        other |= !values[i] && (fault->flags & FAULT_OTHER);
        other |= (keys[i] == KEY_PID || keys[i] == KEY_TID) && fault_has_stand_in(report->profile, fault);
        if (keys[i] == KEY_TIME &&
            keys_interval_start(report->keys, fault->span.last_ns) > fault->span.first_ns)
            report->window_exact = false;
    }
    values[key_count] = other;

    int r = table_intern(report->groups, values, group_id);
    if (r < 0)
        return r;
    struct group *group = group_with_id(report, *group_id);
    group->fault = fault_id;
    group->other = other;
    sums_add(&group->sums, fault);
    sums_add(&report->totals, fault);
    report->window.first_ns = MIN(report->window.first_ns, fault->span.first_ns);
    report->window.last_ns = MAX(report->window.last_ns, fault->span.last_ns);
    return 0;
}

static int group_faults(struct report *report, uint32_t *group_of_fault)
{
    AUTO(filter_free) struct filter *filter = NULL;
    int r = filter_new(report->profile, report->query, &filter);
    uint32_t count = profile_count(report->profile, TABLE_FAULTS);

    for (uint32_t id = 1; r >= 0 && id <= count; id++) {
        const struct fault_row *fault = profile_fault(report->profile, id);

        if (!filter_fault(filter, fault)) {
            report->unjudged += filter_cannot_judge(filter, fault) ? fault->count : 0;
            report->sampled_out += filter_judges_by_sample(filter, fault) ? fault->count : 0;
        } else if (fault->flags & FAULT_UNTRACED) {
            report->untraced += fault->count;
        } else if (fault->count) {
            r = add_to_group(report, id, &group_of_fault[id]);
        }
    }
    if (r < 0)
        return r;
    report->window_exact &= !filter_overran_window(filter);
    report->lost = filter_lost(filter, LOSS_FAULTS);
    return 0;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;

    if (a->section_measure != b->section_measure)
        return a->section_measure > b->section_measure ? -1 : 1;
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->measure != b->measure)
        return a->measure > b->measure ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

static struct rank rank_of(const struct report *report, uint32_t id, bool by_first_key)
{
    const struct sums *sums = &group_with_id(report, id)->sums;
    enum query_sort sort = query_sort(report->query);
    struct rank rank = {.measure = sums->count, .count = sums->count, .group = id};

    if (sort != SORT_COUNT)
        rank.measure = sort == SORT_TIME ? sums_time_ns(sums) : sums->major;
    if (by_first_key)
        rank.section = *(const uint64_t *)table_row(report->groups, id);
    return rank;
}

static int weigh_sections(struct rank *ranks, size_t count)
{
    AUTO(table_free) struct table *sections = NULL;
    int r = table_new(sizeof(struct section), sizeof(uint64_t), UINT32_MAX, &sections);

    if (r < 0)
        return r;
    for (size_t i = 0; i < count; i++) {
        struct section *section = table_upsert(sections, &ranks[i].section);

        if (!section)
            return -ENOMEM;
        section->measure += ranks[i].measure;
    }
    for (size_t i = 0; i < count; i++)
        ranks[i].section_measure = ((struct section *)table_lookup(sections, &ranks[i].section))->measure;
    return 0;
}

/* Lists the groups that may be among the first `limit`, so that a short answer does not sort them all. */
static size_t collect_ranks(const struct report *report, bool by_first_key, size_t limit, struct rank *ranks)
{
    size_t count = 0;
    bool trimmed = false;

    TABLE_FOREACH (report->groups, id) {
        ranks[count] = rank_of(report, id, by_first_key);
        if (trimmed && compare_ranks(&ranks[count], &ranks[limit - 1]) > 0)
            continue;
        if (++count / 2 > limit) {
            qsort(ranks, count, sizeof(*ranks), compare_ranks);
            count = limit;
            trimmed = true;
        }
    }
    return count;
}

static int order_groups(struct report *report)
{
    const enum query_key *keys = NULL;
    size_t limit = query_limit(report->query) ?: SIZE_MAX;
    bool per = query_has(report->query, "per");
    bool in_time_order =
        query_keys(report->query, &keys) && keys[0] == KEY_TIME && (per || !query_has(report->query, "sort"));
    AUTO_FREE struct rank *ranks = calloc(table_count(report->groups) + 1, sizeof(*ranks));

    if (!ranks)
        return -ENOMEM;
    size_t count = collect_ranks(report, per || in_time_order, per ? SIZE_MAX : limit, ranks);
    report->shown = calloc(count + 1, sizeof(*report->shown));
    if (!report->shown || (per && !in_time_order && weigh_sections(ranks, count) < 0))
        return -ENOMEM;
    qsort(ranks, count, sizeof(*ranks), compare_ranks);
    for (size_t i = 0, taken = 0; i < count; i++) {
        if (per && i > 0 && ranks[i].section != ranks[i - 1].section)
            taken = 0;
        if (taken++ < limit)
            report->shown[report->shown_count++] = ranks[i].group;
    }
    return 0;
}

static int bin_latencies(struct report *report, const uint32_t *group_of_fault)
{
    AUTO_FREE bool *is_shown = calloc(table_count(report->groups) + 1, sizeof(bool));

    if (!is_shown || table_new(sizeof(struct latency_bin), offsetof(struct latency_bin, count), UINT32_MAX,
                               &report->latencies) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < report->shown_count; i++)
        is_shown[report->shown[i]] = true;
    PROFILE_FOREACH (report->profile, TABLE_FAULTS, id) {
        if (!is_shown[group_of_fault[id]])
            continue;
        const struct fault_row *fault = profile_fault(report->profile, id);
        if (!fault->latency)
            continue;
        struct latency_bin *bin = table_upsert(
            report->latencies, &(struct latency_bin){.group = group_of_fault[id], .latency = fault->latency});
        if (!bin)
            return -ENOMEM;
        bin->count += fault->count;
        bin->time_ns += fault->time_ns;
    }
    return 0;
}

int report_new(struct profile *profile, const struct query *query, struct report **out)
{
    AUTO(report_free) struct report *report = malloc(sizeof(*report));
    AUTO_FREE uint32_t *group_of_fault = calloc(profile_count(profile, TABLE_FAULTS) + 1, sizeof(uint32_t));
    const enum query_key *keys = NULL;
    size_t key_size = (query_keys(query, &keys) + 1) * sizeof(uint64_t);

    if (!report)
        return -ENOMEM;
    *report = (struct report){
        .profile = profile,
        .query = query,
        .group_offset = key_size,
        .window = {INT64_MAX, INT64_MIN},
        .window_exact = true,
    };
    if (!group_of_fault || keys_new(profile, query, &report->keys) < 0 ||
        table_new(key_size + sizeof(struct group), key_size, UINT32_MAX, &report->groups) < 0)
        return -ENOMEM;

    int r = group_faults(report, group_of_fault) ?: report_find_estimates(report, group_of_fault) ?: order_groups(report) ?: bin_latencies(report, group_of_fault);
    if (r == 0)
        *out = TAKE(report);
    return r;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    keys_free(report->keys);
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
    return group_with_id(report, report->shown[index]);
}

const struct sums *report_totals(const struct report *report)
{
    return &report->totals;
}
