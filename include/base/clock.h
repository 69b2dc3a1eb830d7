/* Time is nanoseconds in an int64_t throughout. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return timespec_ns(now);
}
