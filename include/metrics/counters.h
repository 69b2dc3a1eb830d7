/*
 * Counters by unit and cause that never go down. They follow a profile by looking at what its rows have
 * gained, so a single fault costs them nothing. Skipped faults are estimated from the samples of the same
 * gain.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "model/profile.h"

#define COUNTERS_MAX_UNITS 100
#define COUNTERS_IDLE_NS (900 * SECOND) /* a unit may lose its place after this long without an event */

struct counters;

/* Returns 0 or -ENOMEM. */
int counters_new(struct counters **out);
void counters_free(struct counters *counters);
DEFINE_AUTO(struct counters *, counters_free)

/* Adds what the profile has gained since the last call. Call it before rows get new ids, too. */
void counters_update(struct counters *counters, struct profile *profile);
/* Takes all that the profile holds as already counted: for after its rows have got new ids. */
void counters_skip(struct counters *counters, const struct profile *profile);
/* Appends them in Prometheus's text format. */
void counters_expose(struct counters *counters, int64_t unix_ns, struct buffer *out);
