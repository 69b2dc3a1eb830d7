/*
 * A measure is the number that --sort or --weight names: a count, a time or the major faults.
 */
#pragma once

#include "query/report.h"

static inline uint64_t sums_measure(const struct sums *sums, enum query_sort measure)
{
    if (measure == SORT_TIME)
        return sums_time_ns(sums);
    return measure == SORT_MAJOR ? sums->major : sums->count;
}

/* Its field in a report's rows. */
static inline enum field_id measure_field(enum query_sort measure)
{
    if (measure == SORT_TIME)
        return FIELD_TIME_NS;
    return measure == SORT_MAJOR ? FIELD_MAJOR : FIELD_COUNT;
}

/* For qsort(): the larger comes first. */
static inline int compare_descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}
