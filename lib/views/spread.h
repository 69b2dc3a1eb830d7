/* Spreads a span over the steps of a time axis. */
#pragma once

#include "base/macros.h"
#include "views/charts.h"

static inline uint32_t axis_step(const struct time_axis *axis, int64_t ns)
{
    uint64_t step = ns <= axis->start_ns ? 0 : ((uint64_t)ns - (uint64_t)axis->start_ns) / axis->step_ns;

    return (uint32_t)MIN(step, axis->steps - 1);
}

/* The share of `count` events in `span` that a step gets: the first and the last are at its ends. */
static inline double step_share(const struct time_axis *axis, struct span span, uint64_t count, uint32_t step)
{
    uint32_t first = axis_step(axis, span.first_ns), last = axis_step(axis, span.last_ns);
    double start = (double)axis->start_ns - (double)span.first_ns + (double)axis->step_ns * step;
    double length = (double)span.last_ns - (double)span.first_ns;
    double from = step == first ? 0 : start, to = step == last ? length : start + (double)axis->step_ns;

    if (first == last || count < 2)
        return step == first;
    return ((step == first) + (step == last) + (double)(count - 2) * (to - from) / length) / (double)count;
}
