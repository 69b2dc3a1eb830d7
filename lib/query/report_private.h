/* A finished report, as its JSON writer sees it. */
#pragma once

#include "base/table.h"
#include "keys.h"
#include "query/report.h"

/* The faults of one shown group whose durations are in one class. */
struct latency_bin {
    uint32_t group; /* its id in `groups` */
    uint32_t latency;
    uint64_t count;
    uint64_t time_ns;
};

struct report {
    struct profile *profile;
    const struct query *query;
    struct keys *keys;
    struct table *groups; /* key values, then a struct group */
    size_t group_offset;
    uint32_t *shown; /* ids in `groups`, in order */
    size_t shown_count;
    struct table *latencies;
    struct sums totals;
    struct span window;
    bool window_exact;
    uint64_t lost;
    uint64_t untraced;
    uint64_t unjudged;
    uint64_t sampled_out; /* faults that the filters rejected on the word of a sample */
};

static inline struct group *group_with_id(const struct report *report, uint32_t id)
{
    return (struct group *)((char *)table_row(report->groups, id) + report->group_offset);
}

/* Sets `count_is_estimate` in the totals and in each group. */
int report_find_estimates(struct report *report, const uint32_t *group_of_fault);

/* Adds the lists "untraced" and "releases", and notes on their first entries. */
void report_add_calls(const struct report *report, json_t *summary);
