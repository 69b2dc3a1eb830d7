/*
 * Counts of what guests asked of the host. The rows come largest first, after the query's limit. The totals
 * are hypercalls, guest_faults and lost, and `about` lists the VMs. Returns 0 or -ENOMEM.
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
