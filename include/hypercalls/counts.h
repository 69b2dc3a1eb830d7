/*
 * What guests asked of the host, counted. Each answer has "columns", "rows" (the largest first, after the
 * query's limit), "row_count", "totals" (hypercalls, guest_faults, lost), "window", "notes" and "vms".
 */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

enum guest_view {
    /* pid, comm, started, tid, vcpu, abi, nr, name, count, other */
    GUEST_VIEW_HYPERCALLS,
    /* pid, comm, started, tid, vcpu, region, count, other */
    GUEST_VIEW_FAULTS,
    /* pid, comm, started, vcpus, hypercalls, guest_faults, host_faults, untraced: the rows of "vms" */
    GUEST_VIEW_VMS,
};

int guest_counts_answer(struct profile *profile, const struct query *query, enum guest_view view,
                        struct answer **out);
