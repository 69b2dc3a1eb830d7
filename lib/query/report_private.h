/* A finished report, as the steps that build it and the code that makes its answer see it. */
#pragma once

#include "base/table.h"
#include "keys.h"
#include "query/report.h"

/* The faults of one shown group whose durations are in one class. */
struct latency_bin {
    uint32_t place; /* the group's, in `shown` */
    uint32_t latency;
    uint64_t count;
    uint64_t time_ns;
};

/* What a group is ranked by. There may be millions of groups, so only the shown ones get all their sums. */
struct weight {
    uint64_t count;
    uint64_t measure; /* this and `timed` are kept only for orders that need them */
    uint64_t timed;
    struct unmeasured time_left; /* kept only if the profile has skipped faults */
};

struct report {
    struct profile *profile; /* `view`, if there is one */
    struct profile *view;    /* with estimates for skipped faults */
    const struct query *query;
    struct keys *keys;
    struct table *groups; /* packed key values, then a struct weight */
    size_t weight_offset;
    uint32_t group_count;
    struct group *shown; /* in order, from 1; the first is all zeros */
    size_t shown_count;
    struct table *latencies;
    struct sums totals;
    struct span window;
    bool window_exact;
    int64_t bucket_ns; /* of the widest bucket that reaches across intervals; 0 if none does */
    uint64_t lost;
    uint64_t untraced;
    uint64_t unjudged;
    uint64_t sampled_out; /* faults that the filters rejected on the word of a sample */
};

static inline struct weight *weight_of_group(const struct report *report, uint32_t id)
{
    return (struct weight *)((char *)table_row(report->groups, id) + report->weight_offset);
}

/* Sets `shown_count`, and each shown group's place. */
int report_rank(struct report *report, uint32_t *place_of_group);
/* Sets `view` and `profile`, if there are skipped faults. */
int report_estimate(struct report *report);
/* Sets `count_is_estimate` in the totals and in each shown group. */
int report_find_estimates(struct report *report, const uint32_t *place_of_fault);

/* Adds the lists "untraced" and "releases", and notes on their first entries. */
void report_add_calls(const struct report *report, struct answer *answer);
