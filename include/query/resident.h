/*
 * Answers who holds the memory, from a profile's censuses. Functions that return int give 0 or a negative
 * errno.
 */
#pragma once

#include "answer/answer.h"
#include "model/censuses.h"
#include "query/filter.h"

/* Which of a process's censuses answers, among those in the query's window. */
enum resident_moment {
    RESIDENT_AT_END, /* the last, so also that of an exit */
    RESIDENT_AT_PEAK,
    RESIDENT_AT_UNTIL, /* the last, if the process was still alive as the window ended */
};

struct resident;

/*
 * `profile` must outlive it. -ENODATA if the profile was recorded without censuses, and -E2BIG if the query
 * asks for more than RESIDENT_MAX_INTERVALS.
 */
int resident_new(struct profile *profile, const struct query *query, enum resident_moment moment,
                 struct resident **out);
void resident_free(struct resident *resident);
DEFINE_AUTO(struct resident *, resident_free)

#define RESIDENT_MAX_INTERVALS 10000

/* Totals, window and notes, without rows. */
int resident_head(struct resident *resident, struct answer **out);
/* `order` is FIELD_RESIDENT_BYTES, FIELD_GROWTH_BYTES or FIELD_TOUCHED_BYTES. */
int resident_answer(struct resident *resident, enum field_id order, struct answer **out);

/* That answer for the end, in one step. */
int resident_at_end(struct profile *profile, const struct query *query, struct answer **out);

/* For flame graphs, pprof and diff: a profile in which each resident byte is a fault, and the query for it.
 */
struct profile *resident_as_faults(const struct resident *resident);
const struct query *resident_query(const struct resident *resident);

/* The censuses and holdings that the answers to a query may need. Zeroed is empty. */
struct census_selection {
    bool *kept;          /* by census: those in the window, and each process's last before it */
    struct query *query; /* without its window: a holding has no time of its own */
    struct filter *filter;
};

int census_selection_init(struct census_selection *selection, struct profile *profile,
                          const struct query *query);
void census_selection_release(struct census_selection *selection);
#define AUTO_CENSUS_SELECTION __attribute__((cleanup(census_selection_release)))
/* The part of the series that is kept. */
struct census_series census_selection_of(const struct census_selection *selection,
                                         struct census_series series);
bool census_selection_keeps(const struct census_selection *selection, const struct holding_row *holding);
