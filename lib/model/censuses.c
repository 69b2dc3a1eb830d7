#include "model/censuses.h"

#include <errno.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_censuses(const void *left, const void *right, void *profile)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return COMPARE(census_process(profile, a), census_process(profile, b))
               ?: COMPARE(profile_census(profile, a)->time_ns, profile_census(profile, b)->time_ns)
               ?: COMPARE(profile_census(profile, a)->kind, profile_census(profile, b)->kind) ?: COMPARE(a, b);
}

int census_index_init(struct census_index *index, const struct profile *profile)
{
    uint32_t count = profile_count(profile, TABLE_CENSUSES),
             holdings = profile_count(profile, TABLE_HOLDINGS);

    *index = (struct census_index){
        .profile = profile,
        .order = calloc(count + 1, sizeof(uint32_t)),
        .starts = calloc(count + 2, sizeof(uint32_t)),
        .holdings = calloc(holdings + 1, sizeof(uint32_t)),
    };
    if (!index->order || !index->starts || !index->holdings)
        return -ENOMEM;
    index->count = count;
    for (uint32_t i = 0; i < count; i++)
        index->order[i] = i + 1;
    qsort_r(index->order, count, sizeof(uint32_t), compare_censuses, (void *)profile);

    PROFILE_FOREACH (profile, TABLE_HOLDINGS, id)
        index->starts[profile_holding(profile, id)->census]++;
    for (uint32_t id = 1; id <= count + 1; id++)
        index->starts[id] += index->starts[id - 1];
    for (uint32_t id = holdings; id > 0; id--)
        index->holdings[--index->starts[profile_holding(profile, id)->census]] = id;
    return 0;
}

void census_index_release(struct census_index *index)
{
    free(index->order);
    free(index->starts);
    free(index->holdings);
}

bool census_series_next(const struct census_index *index, struct census_series *series)
{
    const uint32_t *first = series->ids ? series->ids + series->count : index->order;
    const uint32_t *end = index->order + index->count;

    if (first == end)
        return false;
    *series = (struct census_series){census_process(index->profile, *first), first, 1};
    while (first + series->count < end &&
           census_process(index->profile, first[series->count]) == series->process)
        series->count++;
    return true;
}

size_t census_series_until(const struct profile *profile, struct census_series series, int64_t time_ns)
{
    size_t low = 0;

    for (size_t high = series.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (profile_census(profile, series.ids[middle])->time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
