/* A plan is the parts of files that a profile's processes needed. */
#pragma once

#include "query/filter.h"

#define HUGE_FOLIO_BYTES (UINT64_C(2) << 20)

struct extent {
    uint64_t offset;
    uint64_t size;
    bool is_huge; /* an aligned HUGE_FOLIO_BYTES */
};

enum file_outcome {
    OUTCOME_LOADED,
    OUTCOME_CHANGED,
    OUTCOME_FAILED,
};

/* One version of a file. */
struct planned_file {
    const char *path;
    uint64_t size, modified_ns;
    int64_t first_needed_ns;
    struct extent *extents; /* in order, without overlap, and within the file */
    size_t extent_count;
    /* The rest is set by plan_load(). */
    enum file_outcome outcome;
    int error; /* a negative errno, with OUTCOME_FAILED */
    uint64_t loaded_bytes;
};

struct plan {
    struct planned_file *files; /* in the order in which they were first needed */
    size_t file_count;
    struct extent *extents;
    bool has_gaps; /* the profile did not keep all that was needed */
};

/* The paths belong to the profile. Returns 0 or -ENOMEM. */
int plan_make(struct plan *plan, const struct profile *profile, struct filter *filter);
void plan_release(struct plan *plan);

/*
 * Returns when the files' extents are in the page cache. Paths are taken below `root`, unless it is NULL.
 * Returns a negative errno only if it could not begin.
 */
int plan_load(struct plan *plan, const char *root);
