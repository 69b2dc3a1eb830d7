/* Finds whose memory limit holds a task back. */
#pragma once

#include "file_records.h"
#include "scope.h"

#define NO_LIMIT_PAGES (1ULL << 40)
#define MEMORY_CGROUP_DEPTH 8

struct memory_limit {
    __u64 pages;
    struct page_counter *counter;
};

/* Among the task's memory cgroup and its ancestors. Of equal limits, the outer one is reached first. */
static __always_inline struct memory_limit tightest_memory_limit(__u64 task_address)
{
    void *cgroup = memory_cgroup_of(task_address);
    struct memory_limit limit = {~0ULL, NULL};

    if (!cgroup || !bpf_core_type_exists(struct mem_cgroup) ||
        !bpf_core_field_exists(struct mem_cgroup, memory))
        return limit;
    struct page_counter *counter = cgroup + bpf_core_field_offset(struct mem_cgroup, memory);
    for (int depth = 0; depth < MEMORY_CGROUP_DEPTH && counter; depth++) {
        __u64 most = BPF_CORE_READ(counter, max), high = BPF_CORE_READ(counter, high);

        most = MIN(most, high ?: most);
        if (most <= limit.pages)
            limit = (struct memory_limit){most, counter};
        counter = BPF_CORE_READ(counter, parent);
    }
    return limit;
}

/* The current task's. */
__noinline int describe_pool(struct memory_pool *pool)
{
    struct memory_limit limit = tightest_memory_limit(bpf_get_current_task());
    struct page_counter *counter = limit.counter;

    if (!pool)
        return 0;
    *pool = (struct memory_pool){.is_full = true};
    if (limit.pages < NO_LIMIT_PAGES)
        *pool = (struct memory_pool){limit.pages, (__u64)counter * GOLDEN_RATIO >> 32,
                                     (__u64)BPF_CORE_READ(counter, usage.counter) >= limit.pages / 4 * 3};
    return 0;
}
