/* Announces a thread to the daemon: its IDs, names, owner and cgroup, again whenever one of them changes. */
#pragma once

#include "memory_pool.h"
#include "owner.h"
#include "scope.h"
#include "scratch.h"
#include "vma.h"

static __always_inline __u64 name_word(struct task_struct *task, int index)
{
    return ((const __u64 *)task->comm)[index];
}

static __always_inline __u64 cgroup_stamp(__u64 unified_id, __u64 task_address)
{
    return settings.memory_on_v1 ? unified_id * GOLDEN_RATIO + (__u64)memory_cgroup_of(task_address)
                                 : unified_id;
}

/* Only for the current task. */
static __always_inline bool thread_is_announced(const struct thread *thread, struct task_struct *task)
{
    return thread->announced && thread->exec_id == task->self_exec_id &&
           thread->name[0] == name_word(task, 0) && thread->name[1] == name_word(task, 1) &&
           thread->comm[0] == name_word(task->group_leader, 0) &&
           thread->comm[1] == name_word(task->group_leader, 1) && thread->owner_stamp == owner_stamp(task) &&
           thread->cgroup_stamp == cgroup_stamp(task->cgroups->dfl_cgrp->kn->id,
                                                settings.memory_on_v1 ? bpf_get_current_task() : 0);
}

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
    return (void *)pid + bpf_core_field_offset(struct pid, numbers) + level * bpf_core_type_size(struct upid);
}

/* The ID of the task's process in the daemon's PID namespace, or 0. */
__noinline __u32 visible_pid_of(__u64 task_address)
{
    struct task_struct *task = (void *)task_address;
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);

    for (__u32 level = 0; level < RECORD_MAX_PID_LEVELS && level <= deepest; level++) {
        struct upid *upid = upid_at(pid, level);
        OPAQUE(deepest); /* Else clang 19 merges the two bounds into one that Linux 6.1 cannot follow. */
        if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

/* The tightest limit of the task's memory cgroup and its ancestors. */
__noinline __u64 memory_limit_of(__u64 task_address)
{
    return tightest_memory_limit(task_address).pages;
}

struct cgroup_walk {
    struct scratch *scratch;
    struct kernfs_node *node;
};

static long cgroup_path_step(__u32 index __attribute__((unused)), struct cgroup_walk *walk)
{
    struct kernfs_node *node = walk->node;
    struct kernfs_node___6_1 *old = (void *)node;

    if (bpf_core_field_exists(old->parent))
        walk->node = BPF_CORE_READ(old, parent);
    else
        walk->node = BPF_CORE_READ(node, __parent);
    return STOP_LOOP_IF(!walk->node || !path_prepend(walk->scratch, (__u64)BPF_CORE_READ(node, name)));
}

/* Puts a cgroup's path before what the scratch holds. */
static __always_inline void prepend_cgroup_path(struct scratch *scratch, struct kernfs_node *node)
{
    struct cgroup_walk walk = {scratch, node};

    bpf_loop(PATH_MAX_DEPTH, cgroup_path_step, &walk, 0);
}

__noinline int describe_ids(struct thread_record *record, __u64 task_address)
{
    struct task_struct *task = (void *)task_address;
    struct pid *tid = BPF_CORE_READ(task, thread_pid), *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 deepest = BPF_CORE_READ(tid, level);

    for (__u32 level = 0; record && level < RECORD_MAX_PID_LEVELS && level <= deepest; level++) {
        struct upid *process = upid_at(pid, level), *own = upid_at(tid, level);

        record->ids[level].namespace = BPF_CORE_READ(own, ns, ns.inum);
        record->ids[level].pid = BPF_CORE_READ(process, nr);
        record->ids[level].tid = BPF_CORE_READ(own, nr);
        record->head.detail = level + 1;
    }
    return 0;
}

struct announcement {
    __u64 task;
    __u64 time;
    __u64 started;
    __u32 forked_by;
    __u16 flags;
    __u16 slot;
};

__noinline int thread_send(struct thread *thread, const struct announcement *what)
{
    struct ring ring;

    if (!thread || !what || !ring_open(&ring))
        return false;
    struct scratch *scratch = scratch_of(what->slot);
    if (!scratch)
        return false;

    struct task_struct *task = (void *)what->task, *leader = BPF_CORE_READ(task, group_leader);
    struct thread_record *record = &scratch->thread;
    struct kernfs_node *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);
    record->head = (struct record){RECORD_THREAD, 0, what->flags, BPF_CORE_READ(task, pid), what->time};
    record->head.flags |= BPF_CORE_READ(task, signal, live.counter) > 1 ? THREAD_HAS_SIBLINGS : 0;
    if (what->forked_by && BPF_CORE_READ(task, mm) == BPF_CORE_READ(task, real_parent, mm))
        record->head.flags |= THREAD_BORROWS_MEMORY;
    record->started = what->started;
    record->cpu_ns =
        BPF_CORE_READ(task, signal, sum_sched_runtime) + BPF_CORE_READ(task, se.sum_exec_runtime);
    record->memory_limit_pages = memory_limit_of(what->task);
    record->binary = file_hash((__u64)BPF_CORE_READ(task, mm, exe_file));
    record->pid = BPF_CORE_READ(task, tgid);
    record->forked_by = what->forked_by;
    record->fork_ns = thread->process.fork_ns;
    thread->owner_stamp = describe_owner(record, task);
    bpf_core_read(record->comm, sizeof(record->comm), &leader->comm);
    bpf_core_read(record->name, sizeof(record->name), &task->comm);
    describe_ids(record, what->task);
    scratch->path_size = 0;
    struct cgroup_subsys_state *memory = settings.memory_on_v1 ? memory_cgroup_of(what->task) : NULL;
    if (memory)
        prepend_cgroup_path(scratch, BPF_CORE_READ(memory, cgroup, kn));
    record->memory_path_size = scratch->path_size;
    prepend_cgroup_path(scratch, cgroup);
    __u64 path_size = path_finish(scratch, scratch->thread_path);
    record->path_size = path_size - record->memory_path_size;

    thread->run_stamp = what->time;
    thread->known.stamp = 0; /* The daemon starts its account of the thread afresh. */
    thread->announced = ring_send(&ring, record, sizeof(*record) + path_size);
    thread->exec_id = BPF_CORE_READ(task, self_exec_id);
    __builtin_memcpy(thread->name, record->name, sizeof(thread->name));
    __builtin_memcpy(thread->comm, record->comm, sizeof(thread->comm));
    thread->cgroup_stamp = cgroup_stamp(BPF_CORE_READ(cgroup, id), what->task);
    thread->memory_limit_pages = record->memory_limit_pages;
    thread->visible_pid = visible_pid_of(what->task);
    return thread->announced;
}

/* The first record of a forked process names the thread that forked it. */
static __always_inline bool thread_send_in(struct thread *thread, struct process_state *process, __u64 task,
                                           __u64 now, __u32 slot)
{
    __u16 flags = (process->is_new ? THREAD_PROCESS_IS_NEW : 0) |
                  (process->inherits_mappings ? THREAD_INHERITS_MAPPINGS : 0);
    struct announcement what = {task, now, process->started, process->forked_by, flags, slot};
    bool is_sent = thread_send(thread, &what);

    if (is_sent && process->inherits_mappings)
        process->scan_version = 1;
    process->forked_by = 0;
    process->inherits_mappings = false;
    return is_sent;
}

static __always_inline __u64 start_time_of(struct task_struct *task)
{
    const struct shared_state *state = shared_state();

    return task->start_time + (state ? state->clock_offset_ns : 0);
}

/*
 * The state of the current task's process, begun afresh after an exec. A new program needs no scan of its
 * mappings: each is described as it takes a fault.
 */
static __always_inline struct process_state *process_of(struct task_struct *task, __u64 now)
{
    struct thread *leader = thread_create(task->group_leader);

    if (!leader)
        return NULL;
    struct process_state *process = &leader->process;
    if (!process->started || process->exec_id != task->self_exec_id) {
        bool is_new = process->started || is_in_exec(task);

        *process = (struct process_state){
            .exec_id = task->self_exec_id,
            .started = is_new ? now : start_time_of(task->group_leader),
            .scan_version = is_new,
            .scan_from = ADDRESS_LIMIT,
            .is_new = is_new,
        };
    }
    return process;
}

/* Makes sure that the daemon knows the current thread as it is now. False if the ring is full. */
__noinline int thread_announce(struct thread *thread, __u64 now, __u32 slot)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!thread)
        return false;
    if (thread_is_announced(thread, task))
        return true;
    struct process_state *process = process_of(task, now);
    if (!process)
        return false;
    if (thread->exec_id != task->self_exec_id) {
        thread->epoch = 0;
        thread->is_loading = is_in_exec(task);
        thread->has_seen_to_settings = false;
        thread->stack_low = 0;
        thread->stack_top = 0;
        thread->known.code_pages = 0;
    }
    return thread_send_in(thread, process, bpf_get_current_task(), now, slot);
}
