/* The figures of the daemon's Status reply that faultctl works with. docs/reference/socket.md lists all of
 * its fields.
 */
#pragma once

#include "model/costs.h"
#include "wire/json.h"

/* Of the last seconds. Costs are in percent of one CPU. A figure that the daemon did not give is negative. */
struct sampling_status {
    double budget_percent;
    double allowed_percent;
    double detail_rate; /* the share of faults whose own stack was taken, from 0 to 1 */
    double timed_share; /* the share of the time in which faults were timed */
    double total_cost;
    double costs[COST_PART_COUNT];
};

struct daemon_status {
    char scope[1024];
    bool takes_detail;    /* it captures more than sites */
    double started;       /* in Unix seconds, as is the next */
    double history_since; /* 0 without a store */
    uint64_t cpu_ns;      /* of all its processes, as is the next */
    uint64_t rss_bytes;
    struct sampling_status sampling;
};

struct daemon_status status_from_json(json_t *reply);
/* The part's name in the reply's "cost_percent". */
const char *cost_part_name(enum cost_part part);
