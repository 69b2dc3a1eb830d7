/* The counters' values, for the code that updates them and the code that prints them. */
#pragma once

#include "base/table.h"
#include "metrics/counters.h"

#define CAUSE_COUNT (CAUSE_FAILED + 1)
#define MAX_UNIT_NAME 255

/* The histogram's bounds are every second power of two, in nanoseconds, so each latency class is in one. */
#define FIRST_BOUND_BITS 10
#define BOUND_COUNT 11

struct cause_counters {
    uint64_t faults;
    uint64_t major;
    uint64_t time_ns;
    uint64_t buckets[BOUND_COUNT + 1]; /* of the faults that were timed */
};

struct unit_counters {
    char name[MAX_UNIT_NAME + 1];
    int64_t active_ns;
    uint64_t untraced;
    uint64_t estimated;
    uint64_t guest_faults;
    struct cause_counters causes[CAUSE_COUNT];
};

struct hypercall_counter {
    const char *name; /* a constant; NULL for any number without one */
    uint32_t unit;
    uint32_t abi;
    /* end of key */
    uint64_t count;
};

enum {
    NO_UNIT,
    OTHER_UNITS, /* those that found no place */
    FIRST_UNIT,
};

struct counters {
    struct buffer seen[TABLE_COUNT]; /* struct amount, for each row of the tables that are counted */
    bool must_skip;                  /* there was no memory to remember the rows */
    struct table *hypercalls;
    int64_t exposed_ns;
    uint32_t unit_count;
    struct unit_counters units[FIRST_UNIT + COUNTERS_MAX_UNITS];
};
