/*
 * Faults over time, by duration and by address. A profile knows only the first and the last time of faults
 * that are alike, so charts spread them evenly between the two.
 */
#pragma once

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

/* [{"below_ns", "count", "time_ns"}], one for each power of two from the shortest fault to the longest. */
int latencies_to_json(struct profile *profile, const struct query *query, json_t **out);

#define HEAT_MAP_BANDS 48

/*
 * For the `most` mappings with most faults: [{"pid", "comm", "mapping", "start", "end", "count", "low",
 * "band_bytes", "cells": [[step, band, faults], ...]}]. Bands start at the address "low". "unlisted" counts
 * the faults, of any mapping, whose pages were not kept.
 */
int heat_maps_to_json(struct profile *profile, const struct query *query, struct time_axis axis, size_t most,
                      json_t **out);
