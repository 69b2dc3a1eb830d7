/*
 * A report is a profile's faults, filtered, grouped and ranked as a query says. Every ranking comes from this
 * one engine. Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "answer/answer.h"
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
/* Marks those of the row's fields that are not exact. */
void sums_set_estimated(const struct sums *sums, struct row *row);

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
/* A new row with the group's keys and measures, or with its keys alone. */
struct row *report_row(struct report *report, size_t index);
struct row *report_key_row(struct report *report, size_t index);

/* An answer without its rows, for callers that take them one at a time. */
int report_head(struct report *report, struct answer **out);
/* The whole answer. */
int report_answer(struct profile *profile, const struct query *query, struct answer **out);
/* What other views start from: the totals, window and notes of a report, with `columns` and no rows. */
int report_summarize(struct profile *profile, const struct query *query, const enum field_id *columns,
                     struct answer **out);
