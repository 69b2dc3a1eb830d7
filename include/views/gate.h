/*
 * A gate fails a CI job on too many faults. It counts untraced faults too, and it passes only when the
 * profile proves that it should: a loss, or a filter that matches no thread, fails it. Functions return 0 or
 * -ENOMEM.
 */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "query/query.h"

struct gate_verdict {
    bool passes;
    struct error reason; /* one line. For a gate that passes: what the user should know, or empty */
};

/* Whether at most `most` faults pass the query's filters. */
int gate_check_count(struct profile *profile, const struct query *query, uint64_t most,
                     struct gate_verdict *out);
/*
 * Whether the faults, or for SORT_MAJOR the major ones, grew by at most `percent`. For SORT_TIME the caller
 * compares the times, and this checks only that no growth hides in faults without one.
 */
int gate_check_growth(struct profile *before, struct profile *after, const struct query *query,
                      double percent, struct gate_verdict *out);
