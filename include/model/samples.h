/* Tells apart the fault rows that sampling leaves: those that were only counted, and those that describe
 * them. */
#pragma once

#include "model/profile.h"

/* Whether any fault row has FAULT_SKIPPED. It takes no search. */
bool profile_has_skipped_faults(const struct profile *profile);

/* A profile for estimates: it starts without faults, and shares all else with `base`, which must outlive it.
 */
int profile_new_view(struct profile *base, struct profile **out);

/* The budget may skip only such faults: minor ones that succeeded without a wait. */
static inline bool fault_is_ordinary(const struct fault_row *fault)
{
    return fault->severity == SEVERITY_MINOR && !fault->wait && !(fault->flags & FAULT_UNTRACED) &&
           fault->cause != CAUSE_SIGNAL && fault->cause != CAUSE_FAILED;
}

/* A sample that loses its stack in a fold gets FAULT_ESTIMATED, so that it is not taken for one of these. */
static inline bool fault_was_only_counted(const struct fault_row *fault)
{
    return (fault->flags & (FAULT_SKIPPED | FAULT_ESTIMATED)) == FAULT_SKIPPED && !fault->stack &&
           !fault->cause;
}

/* Whether the row may describe skipped faults. An estimate from a version 1 file may not. */
static inline bool fault_is_sample(const struct fault_row *fault)
{
    return fault->count && fault_is_ordinary(fault) && !fault_was_only_counted(fault) &&
           (fault->flags & (FAULT_SKIPPED | FAULT_ESTIMATED)) != FAULT_ESTIMATED;
}
