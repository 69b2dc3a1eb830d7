/* A time axis that people can read: its steps are such as 20 ms, 15 s or an hour, and start on the clock's.
 */
#pragma once

#include "base/clock.h"
#include "base/macros.h"
#include "views/charts.h"

/* In the order of 1, 2, 5, 10 for parts of a second, and then as a clock is divided. */
static inline int64_t next_round_step(int64_t step_ns)
{
    static const int64_t seconds[] = {2,   5,   10,   15,   30,   60,    120,  300,
                                      600, 900, 1800, 3600, 7200, 10800, 21600};
    int64_t digit = step_ns;

    while (digit % 10 == 0)
        digit /= 10;
    if (step_ns < SECOND)
        return digit == 2 ? step_ns / 2 * 5 : step_ns * 2;
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
        if (seconds[i] * SECOND > step_ns)
            return seconds[i] * SECOND;
    return step_ns * 2;
}

/* It has no steps if `span` is empty. `most_steps` is at least 12, so that no step overflows. */
static inline struct time_axis round_axis(struct span span, uint32_t most_steps)
{
    if (span.first_ns > span.last_ns)
        return (struct time_axis){0};
    for (int64_t step_ns = MILLISECOND / 100;; step_ns = next_round_step(step_ns)) {
        int64_t start_ns = span.first_ns - MAX(span.first_ns % step_ns, 0);
        uint64_t last_step = ((uint64_t)span.last_ns - (uint64_t)start_ns) / step_ns;

        if (last_step < most_steps)
            return (struct time_axis){start_ns, step_ns, (uint32_t)last_step + 1};
    }
}
