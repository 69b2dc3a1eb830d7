/*
 * Estimates the detail of skipped faults from samples, for one question. Faults are described only by samples
 * that pass the same filters and are in the same row of the answer, of the same program, at the same site,
 * and of the same kind, mode and kind of mapping. Where there is no sample, the detail stays unknown.
 */
#pragma once

#include "query/filter.h"

/* How the answer splits faults into rows, as far as that does not depend on sampled detail. */
struct grouping {
    /* Equal for faults of one row; NULL for one row. An estimate holds for a row's sum, not for its parts. */
    uint64_t (*row_of)(void *context, const struct fault_row *fault);
    void *context;
    bool by_cause;   /* the answer also splits or filters by cause */
    bool joins_rows; /* it needs no time, thread or mapping beyond `row_of`, so rows may be joined: much
                        faster */
};

/*
 * Sets `*view` to NULL if `profile` has no skipped faults, and else to a view of it (see profile_new_view())
 * with the same counts, in which skipped faults have their estimates. Those rows keep FAULT_SKIPPED, and have
 * FAULT_ESTIMATED if it is not certain which row of the answer they belong in. Faults that `query` rules out
 * whatever their detail are left out; it may be NULL. Returns 0 or -ENOMEM.
 */
int profile_estimate(struct profile *profile, const struct query *query, struct grouping grouping,
                     struct profile **view);

/* Whether an estimate may need the row: it is ordinary, and at most its stack or cause fails the filters. */
bool estimate_may_need(struct filter *filter, const struct fault_row *fault);

/* Adds one more value to what a `row_of` returns. Different rows collide with a chance of 2^-64. */
static inline uint64_t grouping_add(uint64_t row, uint64_t value)
{
    uint64_t mixed = (row ^ row >> 31) * UINT64_C(0x9e3779b97f4a7c15) + value + 1;

    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
}
