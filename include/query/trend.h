/*
 * Tells whether an amount keeps rising. The time is cut into equal parts, and only the lowest value of each
 * counts: what comes and goes again does not move that floor, however large it is.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct trend_point {
    int64_t time_ns;
    double value;
};

struct trend {
    double per_second;     /* of the floor: the median slope between its parts */
    bool is_steady;        /* it moves one way, by more than chance would */
    double persistence;    /* the later slope against the earlier; 0 if it has stopped */
    double highest;        /* in the last part */
    double highest_before; /* `since_ns` */
};

/* The points are in order of time, and each value holds until the next. Those before `since_ns` may be there
 * too. */
struct trend trend_of(const struct trend_point *points, size_t count, int64_t since_ns);
