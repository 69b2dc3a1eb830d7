/* What resident.c chooses and adds up, for the code that makes the answer. */
#pragma once

#include "base/buffer.h"
#include "keys.h"
#include "model/censuses.h"
#include "query/resident.h"

struct held_sums {
    uint64_t resident, touched;
    uint64_t earlier; /* resident as the window or the interval began */
    bool is_estimate, earlier_is_estimate;
};

/* A holding that passes the filters. Its fault's span is the start of its interval, or its census's time. */
struct held {
    struct fault_row fault;
    struct held_sums sums;
};

/* Of the census that answers for each process. */
struct resident_totals {
    struct held_sums held;
    uint64_t kernel, unattributed, reclaimed, swapped, shared;
    uint32_t processes, exited, killed, unchecked, older;
    uint32_t first_killed; /* a process */
    bool kernel_is_estimate, is_sampled;
    bool earlier_is_incomplete; /* a small holding may have been there without being listed */
    struct span span;
};

struct resident {
    struct profile *profile;
    struct query *query;
    enum resident_moment moment;
    struct census_selection selection;
    struct census_index index;
    struct buffer held; /* struct held */
    struct resident_totals totals;
    struct profile *as_faults;
};

static inline void held_sums_add(struct held_sums *to, const struct held_sums *more)
{
    to->resident += more->resident;
    to->touched += more->touched;
    to->earlier += more->earlier;
    to->is_estimate |= more->is_estimate;
    to->earlier_is_estimate |= more->earlier_is_estimate;
}

#define HELD_FOREACH(resident, item) \
    for (const struct held *(item) = (const struct held *)(resident)->held.data; \
         (item) && (item) < (const struct held *)((resident)->held.data + (resident)->held.size); (item)++)

/* resident_notes.c */
void resident_add_notes(const struct resident *resident, struct answer *answer);
