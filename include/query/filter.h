/* A query's filters, applied to one profile. It remembers each verdict, so the profile's names must be final.
 */
#pragma once

#include "model/profile.h"
#include "query/query.h"

#include <inttypes.h>

struct filter;

int filter_new(struct profile *profile, const struct query *query, struct filter **out);
void filter_free(struct filter *filter);
DEFINE_AUTO(struct filter *, filter_free)

/* pid, tid, comm, cgroup and unit. */
bool filter_thread(struct filter *filter, uint32_t thread);
/* The thread's filters, and whether any of `span` is within since and until. */
bool filter_event(struct filter *filter, uint32_t thread, struct span span);
bool filter_mapping(struct filter *filter, uint32_t mapping);
/* These two take --mapping for the file's path. */
bool filter_file_read(struct filter *filter, const struct file_read_row *read);
bool filter_file_page(struct filter *filter, const struct file_page_row *page);
/* For the tables whose rows are judged by themselves. Rows of any other table pass. */
bool filter_row(struct filter *filter, enum table_id table, const void *row);
bool filter_fault(struct filter *filter, const struct fault_row *fault);
/* Whether any of `span` is within since and until, for this process. */
bool filter_span(struct filter *filter, uint32_t process, struct span span);
bool filter_loss(struct filter *filter, const struct loss_row *loss);
/* For a fault that failed: true if it failed only for lack of the details that the filters ask about. */
bool filter_cannot_judge(struct filter *filter, const struct fault_row *fault);
#define UNJUDGED_NOTE \
    "%" PRIu64 " faults were left out because they lack the detail that the filters ask about"
/* Whether the fault's detail comes from a sample, and no filter on what is exact about it rules it out. */
bool filter_judges_by_sample(struct filter *filter, const struct fault_row *fault);
/* Whether any filter asks about detail that the budget samples. */
bool query_filters_by_sample(const struct query *query);
#define SAMPLED_OUT_NOTE \
    "%" PRIu64 \
    " faults were left out because a sample from their site failed the filters, so counts are estimates"
/* No time outside this passes, for any process. */
struct span query_reach(const struct query *query);
/* True once a row has passed that lies partly outside since and until. */
bool filter_overran_window(const struct filter *filter);

/* What was lost of `kind` within since and until. Nobody knows whose it was, so other filters do not apply.
 */
uint64_t filter_lost(struct filter *filter, enum loss_kind kind);

/* A new profile that answers `query` as `profile` does: what passes, and what estimates of that need. */
int profile_select(struct profile *profile, const struct query *query, struct profile **out);
/* A new profile with just what passes. Under a filter on sampled detail it holds estimates, not samples. */
int profile_select_only(struct profile *profile, const struct query *query, struct profile **out);
