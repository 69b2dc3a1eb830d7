/* The one query engine: filters a profile's faults, groups them and ranks the groups. */
#pragma once

#include "model/profile.h"
#include "query/query.h"

/* Skipped faults that found no sample for a measure. The group's typical ones that have it stand for them. */
struct unmeasured {
    uint64_t count;
    uint64_t typical_count; /* ordinary faults on small pages */
    uint64_t typical_sum;
};

/* A measure is known for a group if it is known for any of its faults. */
struct sums {
    uint64_t count;
    uint64_t major;
    uint64_t time_ns;
    uint64_t bytes;
    uint64_t huge;
    uint64_t timed;         /* faults with a duration */
    uint64_t with_cause;    /* faults whose `bytes` and `huge` are known */
    uint64_t with_severity; /* faults known to be major or not */
    uint64_t sampled;       /* faults whose detail comes from a sample */
    struct unmeasured time_left, bytes_left;
    bool count_is_estimate; /* a sample decided which faults belong here */
};

void sums_add(struct sums *sums, const struct fault_row *fault);
/* Scaled up to all the faults where only some were measured. */
uint64_t sums_time_ns(const struct sums *sums);
uint64_t sums_bytes(const struct sums *sums);
bool sums_is_estimate(const struct sums *sums, enum query_sort measure);
/* Sets the row's "estimated" to those of its fields that are not exact. */
void sums_set_estimated(const struct sums *sums, json_t *row);

struct group {
    const struct fault_row *fault; /* one of its fault rows: they all agree on the query's keys */
    bool other;
    struct sums sums;
};

struct report;

/* `profile` and `query` must outlive the report. */
int report_new(struct profile *profile, const struct query *query, struct report **out);
void report_free(struct report *report);
DEFINE_AUTO(struct report *, report_free)

/* The groups in order, after the limit. */
size_t report_count(const struct report *report);
const struct group *report_group(const struct report *report, size_t index);
const struct sums *report_totals(const struct report *report);
json_t *report_row_json(struct report *report, size_t index);

/*
 * All of the answer but its rows: "totals", "window", "columns" (the rows' fields, in order), "notes",
 * "row_count" (before the limit) and "counts" ("faults" or "accesses").
 */
json_t *report_summary_json(struct report *report);

/* The summary with "rows": the interface's report. */
int report_to_json(struct profile *profile, const struct query *query, json_t **out);
