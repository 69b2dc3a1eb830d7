/* Finds the processes whose resident memory keeps rising, from a profile's censuses. */
#pragma once

#include "answer/row.h"
#include "base/buffer.h"
#include "model/profile.h"
#include "query/query.h"

/* Every figure is an estimate. Pages in swap count as held. */
struct growth {
    uint32_t process;
    text_id cgroup;
    struct span span; /* in which it rose */
    double bytes_per_second;
    /* The largest holding of the caller that rose fastest, as holding_as_fault() gives it. Zeros if none is
     * known. */
    struct fault_row site;
    double site_bytes_per_second;
    uint64_t site_bytes;     /* what that caller holds */
    uint64_t resident_bytes; /* the process's, by the kernel's count */
    uint64_t memory_limit;   /* 0 if there is none */
    int64_t time_left_ns;    /* until that limit; negative without one, or if the process has exited */
    bool was_killed;
};

/*
 * Appends a struct growth for each such process that passes the query, the most urgent first. `recorded` is
 * the time that the profile covers. Returns 0 or -ENOMEM.
 */
int growth_find(struct profile *profile, const struct query *query, struct span recorded,
                struct buffer *growths);
/* That span, for a finished profile. */
struct span censuses_recorded(const struct profile *profile);

#define GROWTHS_FOREACH(growths, item) \
    for (struct growth * (item) = (struct growth *)(growths)->data; \
         (item) && (item) < (struct growth *)((growths)->data + (growths)->size); (item)++)

/* Sets the process, the caller, the rate and the time left. */
void row_set_growth(struct row *row, struct profile *profile, const struct growth *growth);
/* Gives a report's totals the list "growing", if any process is. Returns 0 or -ENOMEM. */
int totals_set_growing(struct row *totals, struct profile *profile, const struct query *query);
