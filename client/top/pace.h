/*
 * The pace says when top refreshes by itself, so that leaving it open takes a small, fixed share of one CPU,
 * the daemon's part included. It has two speeds. Rates need only the last seconds and are cheap. Totals need
 * the whole profile, so on a busy host they are fetched less often. Times are of CLOCK_MONOTONIC.
 */
#pragma once

#include "base/macros.h"

/* Zeroed, but for its interval, it has everything due. */
struct pace {
    int64_t interval_ns; /* between frames, as the user asked */
    int64_t rates_due_ns;
    int64_t totals_due_ns;
    int64_t rates_cost_ns; /* of the latest refresh without totals; 0 before the first */
};

/* Sets the next times, after a refresh that began at `began_ns` and took `cost_ns` of CPU. */
void pace_record(struct pace *pace, int64_t began_ns, int64_t cost_ns, bool with_totals);

static inline bool pace_wants_totals(const struct pace *pace, int64_t now_ns)
{
    return now_ns >= pace->totals_due_ns;
}
