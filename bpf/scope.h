/* Decides which threads are watched: all but our own, or those under --pid or --cgroup. */
#pragma once

#include "thread_state.h"

#define MAX_CGROUP_DEPTH 16

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} watched_cgroup SEC(".maps");

/* The memory controller's state for a task, given as a number; NULL where the kernel has no such controller.
 */
static __always_inline struct cgroup_subsys_state *memory_cgroup_of(__u64 task_address)
{
    struct task_struct *task = (void *)task_address;

    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
        return NULL;
    void *subsystems = (void *)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, subsys);
    return (void *)read_kernel_word(
        subsystems + sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

__noinline int is_in_memory_cgroup(void)
{
    struct cgroup_subsys_state *state = memory_cgroup_of(bpf_get_current_task());

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && state; depth++, state = BPF_CORE_READ(state, parent))
        if (BPF_CORE_READ(state, cgroup, kn, id) == settings.memory_cgroup_id)
            return true;
    return false;
}

static __always_inline bool watches_cgroup(void)
{
    return settings.in_cgroup || settings.memory_cgroup_id;
}

static __always_inline bool is_outside_cgroup(void)
{
    if (settings.memory_cgroup_id)
        return !is_in_memory_cgroup();
    return settings.in_cgroup && bpf_current_task_under_cgroup(&watched_cgroup, 0) != 1;
}

/* Its faults so far are none of our business. It may be in a call whose start we did not see. */
static __always_inline void thread_start_watching(struct thread *thread, struct task_struct *task)
{
    const struct shared_state *state = shared_state();

    thread->role = ROLE_WATCHED;
    thread->fault.progress = FAULT_NONE;
    thread->accounts = (struct fault_accounts){.minor = task->min_flt,
                                               .major = task->maj_flt,
                                               .untraced_allowed = UNTRACED_ANY,
                                               .is_audited = state && state->is_counting};
}

/* Has the process describe all its mappings again at its next fault. */
static __always_inline void process_missed_change(struct task_struct *task)
{
    struct thread *leader = thread_find(task->group_leader);
    struct shared_state *state = shared_state();

    if (leader && state) {
        __sync_fetch_and_add(&leader->process.misses, 1);
        __sync_fetch_and_add(&state->epoch, 1);
    }
}

/* For a task whose birth no hook saw: it takes the role of its process, or of that one's parent. */
static __always_inline struct thread *thread_adopt(struct task_struct *task, bool *no_memory)
{
    struct thread *relative = thread_find(task->group_leader) ?: thread_find(task->real_parent);

    if (!relative && settings.target_pid)
        return NULL;
    struct thread *thread = thread_create(task);
    *no_memory = !thread;
    if (thread && relative && (relative->role == ROLE_OURS || relative->role == ROLE_UNTIL_EXEC)) {
        thread->role = relative->role;
        thread->exec_id = relative->exec_id;
    }
    return thread;
}

/* The current task's state if it is watched. Sets `no_memory` where it is watched but can have no state. */
static __always_inline struct thread *thread_watched(struct task_struct *task, bool *no_memory)
{
    struct thread *thread = thread_find(task);

    if (is_outside_cgroup()) {
        if (thread && thread->role == ROLE_WATCHED)
            thread->role = ROLE_AWAY;
        return NULL;
    }
    thread = thread ?: thread_adopt(task, no_memory);
    if (!thread || thread->role == ROLE_WATCHED)
        return thread;
    if (thread->role == ROLE_OURS ||
        (thread->role == ROLE_UNTIL_EXEC && thread->exec_id == task->self_exec_id))
        return NULL;
    if (thread->role == ROLE_AWAY)
        process_missed_change(task);
    thread_start_watching(thread, task);
    return thread;
}

/* The same for hooks that may not allocate, or that only add to what another has begun. */
static __always_inline struct thread *thread_known(struct task_struct *task)
{
    struct thread *thread = thread_find(task);

    return thread && thread->role == ROLE_WATCHED ? thread : NULL;
}
