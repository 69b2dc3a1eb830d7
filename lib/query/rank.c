/* Puts a report's groups in order, and applies its limit. */
#include "report_private.h"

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

static struct rank rank_of(const struct report *report, uint32_t id, enum query_sort sort, bool by_first_key)
{
    const struct weight *weight = weight_of_group(report, id);
    struct rank rank = {.measure = weight->count, .count = weight->count, .group = id};

    if (sort == SORT_MAJOR)
        rank.measure = weight->measure;
    else if (sort == SORT_TIME)
        rank.measure = sums_time_ns(
            &(struct sums){.count = weight->count,
                           .time_ns = weight->measure,
                           .timed = weight->timed,
                           .time_left = report->view ? weight->time_left : (struct unmeasured){0}});
    if (by_first_key)
        rank.section = keys_first_value(report->keys, table_row(report->groups, id));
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
    enum query_sort sort = query_sort(report->query);
    size_t count = 0;
    bool trimmed = false;

    for (uint32_t id = 1; id <= report->group_count; id++) {
        ranks[count] = rank_of(report, id, sort, by_first_key);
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

int report_rank(struct report *report, uint32_t *place_of_group)
{
    const enum query_key *keys = NULL;
    size_t limit = query_limit(report->query) ?: SIZE_MAX;
    bool per = query_has(report->query, QUERY_PER);
    bool in_time_order = query_keys(report->query, &keys) && keys[0] == KEY_TIME &&
                         (per || !query_has(report->query, QUERY_SORT));
    AUTO_FREE struct rank *ranks = calloc(table_count(report->groups) + 1, sizeof(*ranks));

    if (!ranks)
        return -ENOMEM;
    size_t count = collect_ranks(report, per || in_time_order, per ? SIZE_MAX : limit, ranks);
    if (per && !in_time_order && weigh_sections(ranks, count) < 0)
        return -ENOMEM;
    qsort(ranks, count, sizeof(*ranks), compare_ranks);
    for (size_t i = 0, taken = 0; i < count; i++) {
        if (per && i > 0 && ranks[i].section != ranks[i - 1].section)
            taken = 0;
        if (taken++ < limit)
            place_of_group[ranks[i].group] = ++report->shown_count;
    }
    return 0;
}
