/*
 * One step of an estimate: gives skipped faults one kind of detail. A step splits each row that lacks the
 * detail into parts, one for each outcome among its samples, in proportion to the samples' weights.
 */
#pragma once

#include "base/buffer.h"
#include "model/rows.h"

enum estimate_step {
    STEP_STACK, /* with the release, and the cause if the sample has one */
    STEP_CAUSE, /* with the bytes */
    STEP_DURATION,
};

/* The faults that may describe each other. Numbers start at 1. */
struct pool {
    uint32_t site;    /* one row of the answer, program, site, kind, mode and kind of mapping */
    uint32_t program; /* the same at any site */
};

struct pooled_sample {
    const struct fault_row *fault;
    struct pool pool;
};

struct pooled_fault {
    struct fault_row fault;
    struct pool pool;
    bool is_uncertain; /* which row of the answer it belongs in */
};

/*
 * Replaces `faults`, an array of struct pooled_fault, by their parts, whose counts add up to the same.
 * `samples` is an array of struct pooled_sample. Returns 0 or -ENOMEM.
 */
int estimate_step_run(enum estimate_step step, const struct buffer *samples, struct buffer *faults);
