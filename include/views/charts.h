/*
 * Faults over time and by address. A profile keeps only the first and the last time of a group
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

#define HEAT_MAP_BANDS 48
#define HEAT_MAPS_MAX 96

/* Where in one mapping its faults fell, and when. */
struct heat_map {
    uint32_t mapping;
    uint64_t low, band_bytes; /* its bands are this wide, from this address up */
    /*
     * At [step * HEAT_MAP_BANDS + band]. NULL if the addresses are not known: pages are not kept by code or
     * cause, and these ones also took faults that the filters leave out.
     */
    double *faults;
};

/* Zeroed is empty. */
struct heat_maps {
    struct heat_map maps[HEAT_MAPS_MAX];
    size_t count;
    uint64_t unlisted; /* faults, of any mapping, whose pages were not kept */
};

/* Fills in the mappings in which most faults pass the query, and then the busiest of each other process. */
int heat_maps_fill(struct profile *profile, const struct query *query, struct time_axis axis,
                   struct heat_maps *out);
void heat_maps_release(struct heat_maps *maps);
