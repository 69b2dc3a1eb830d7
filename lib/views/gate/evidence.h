/* What one profile tells a gate. Functions return 0 or -ENOMEM. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "query/query.h"

struct gate_count {
    uint64_t certain;   /* faults that pass the filters */
    uint64_t untraced;  /* the part of those that took no trap */
    uint64_t undecided; /* faults that lack what a filter asks about, and pass the others */
    /* The stacks of the largest rows of certain and of undecided untraced faults. */
    uint32_t untraced_stack, undecided_stack;
};

int gate_count_faults(struct profile *profile, const struct query *query, struct gate_count *out);

/* Says why the count may be too low, or leaves `doubt` empty. */
int gate_find_doubt(struct profile *profile, const struct query *query, struct error *doubt);
/* Whether some of the faults come from another tool, which does not see untraced ones. */
bool gate_has_recording(const struct profile *profile);
