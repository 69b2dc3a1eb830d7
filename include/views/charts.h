/*
 * Faults over time, by duration and by address. A profile keeps only the first and the last time of a group
 * of similar faults, so charts spread the group evenly between the two. Functions that return int give 0 or a
 * negative errno.
 */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

#define CAUSE_SLOTS (CAUSE_FAILED + 1)

struct time_axis {
    int64_t start_ns;
    int64_t step_ns;
    uint32_t steps; /* 0 if there are no faults or no clock */
};

struct timeline_cell {
    uint32_t process; /* 0 unless asked for */
    uint32_t step;
    /* end of key */
    double count[CAUSE_SLOTS]; /* by enum fault_cause */
    double time_ns[CAUSE_SLOTS];
};

struct table;

/* A table of the cells that have faults, on an axis of at most `most_steps`. */
int timeline_new(struct profile *profile, const struct query *query, uint32_t most_steps, bool per_process,
                 struct time_axis *axis, struct table **out);

/* Adds a row with below_ns, count and time_ns for each power of two, from the shortest fault to the longest.
 */
int latency_rows(struct profile *profile, const struct query *query, struct row_list *out);

#define HEAT_MAP_BANDS 48
#define HEAT_MAPS_MAX 24

/* One mapping's faults by time and address. */
struct heat_map {
    /*
     * Its process, mapping, start, end and count. Its bands are band_bytes wide, from the address `low` up.
     * `unlisted` counts the faults, of any mapping, whose pages were not kept.
     */
    struct row *about;
    double *faults; /* at [step * HEAT_MAP_BANDS + band] */
};

/* Zeroed is empty. */
struct heat_maps {
    struct heat_map maps[HEAT_MAPS_MAX];
    size_t count;
};

/* Fills in the mappings with the most faults. */
int heat_maps_fill(struct profile *profile, const struct query *query, struct time_axis axis,
                   struct heat_maps *out);
void heat_maps_release(struct heat_maps *maps);
