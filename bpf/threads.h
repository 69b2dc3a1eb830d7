/* Which threads are watched, what we remember of each, and how the daemon gets to know them. */
#pragma once

#include "owner.h"
#include "rings.h"
#include "scratch.h"

enum thread_role {
    ROLE_NEW,
    ROLE_WATCHED,
    ROLE_OURS,       /* faultd's own */
    ROLE_UNTIL_EXEC, /* watched from its next exec */
    ROLE_AWAY,       /* was watched, and has left the cgroup */
};

/* Meaningful in a process's leader only. */
struct process_state {
    __u64 exec_id;
    __u64 started;
    __u64 misses;       /* changes of its mappings that the daemon was not told of */
    __u64 scan_version; /* misses and rescans, plus one, when the last scan began */
    __u64 scan_from;
    bool is_new;
    bool maps_memory_file; /* or once did */
    bool loading;          /* exec has dropped the old program and not yet started the new */
};

struct fault_state {
    __u64 address;
    __u64 ip;
    __u64 call_stamp; /* of the system call that a kernel-mode fault is in */
    __u64 started;    /* 0: no fault is under way */
    __u32 pages;
    __u32 minor_before, major_before; /* the task's counters */
    __u16 evidence;
    __u16 flags; /* of its record */
    __u8 error_code;
    bool waited; /* the rest is in use */
    __u8 wait;   /* enum record_wait, under way since wait_started */
    bool wait_is_sleep;
    bool throttled;
    __s16 lock_holder;
    __u64 wait_started;
    __u64 wait_ns[RECORD_WAIT_COUNT];
};

struct call_state {
    __u64 started; /* 0: not known */
    __u64 pages_before;
    __u64 area, area_size; /* that the kernel found for it */
    __u64 release_stamp;
    bool holds_lock;
};

#define KNOWN_CODE_RANGES 3 /* the program, the loader and the C library */

struct code_range {
    __u64 start;
    __u64 size;
    __u64 to_site; /* added to an address, it gives a number that depends on file and offset alone */
};

struct budget_state {
    __u64 paid_until;
    __u64 skip; /* faults before the next sample, unless `skip_until` comes first */
    __u64 skip_until;
    __u64 hot_ip; /* need not be looked up again before `hot_until` */
    __u64 hot_until;
    __u64 young_until; /* born in a storm of forks, its calls get no stacks before this */
    struct code_range code[KNOWN_CODE_RANGES];
};

struct thread {
    __u32 role; /* enum thread_role */
    __u32 visible_pid;
    /* What the daemon was last told. */
    __u64 epoch; /* the shared epoch plus one, once it also knows the mappings */
    __u64 exec_id;
    __u64 name[2];
    __u64 cgroup_id;
    __u64 owner_stamp;
    __u64 memory_limit_pages;
    __u64 minor_faults; /* as far as they are accounted for */
    __u64 major_faults;
    bool announced;

    __u64 small_page_region; /* a huge page's region that is known to have none, plus one */
    __u64 stack_low;         /* the thread's own stack, once it was looked up */
    __u64 stack_top;
    __u32 stack_bytes; /* of the last copy */
    __u32 new_stack_bytes;
    __u64 interrupted_sp; /* before it moved to its signal stack */
    struct call_state call;
    struct fault_state fault;
    struct budget_state budget;
    struct process_state process;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} watched_cgroup SEC(".maps");

static __always_inline struct thread *thread_find(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline struct thread *thread_create(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void thread_start_watching(struct thread *thread, struct task_struct *task)
{
    thread->role = ROLE_WATCHED;
    thread->minor_faults = task->min_flt;
    thread->major_faults = task->maj_flt;
}

/* Has the process describe all its mappings again before its next fault. */
static __always_inline void process_missed_change(struct task_struct *task)
{
    struct thread *leader = thread_find(task->group_leader);
    struct shared_state *state = shared_state();

    if (leader && state) {
        __sync_fetch_and_add(&leader->process.misses, 1);
        __sync_fetch_and_add(&state->epoch, 1);
    }
}

/* The current task's state if it is watched. Sets `no_memory` where it is watched but can have no state. */
static __always_inline struct thread *thread_watched(struct task_struct *task, bool *no_memory)
{
    struct thread *thread = thread_find(task);

    if (settings.in_cgroup && bpf_current_task_under_cgroup(&watched_cgroup, 0) != 1) {
        if (thread && thread->role == ROLE_WATCHED)
            thread->role = ROLE_AWAY;
        return NULL;
    }
    if (!thread) {
        if (settings.target_pid)
            return NULL;
        thread = thread_create(task);
        *no_memory = !thread;
    }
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

/* The thread, if the daemon knows it and a fault of its is under way. */
static __always_inline struct thread *thread_in_fault(struct task_struct *task)
{
    struct thread *thread = thread_find(task);

    return thread && thread->fault.started ? thread : NULL;
}

static __always_inline __u64 name_word(struct task_struct *task, int index)
{
    return ((const __u64 *)task->comm)[index];
}

static __always_inline bool thread_is_announced(const struct thread *thread, struct task_struct *task)
{
    return thread->announced && thread->exec_id == task->self_exec_id &&
           thread->name[0] == name_word(task, 0) && thread->name[1] == name_word(task, 1) &&
           thread->cgroup_id == task->cgroups->dfl_cgrp->kn->id && thread->owner_stamp == owner_stamp(task);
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

        if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

/* The tightest limit of the task's memory cgroup and its ancestors. */
__noinline __u64 memory_limit_of(__u64 task_address)
{
    struct task_struct *task = (void *)task_address;
    __u64 limit = ~0ULL;

    if (!bpf_core_type_exists(struct mem_cgroup) || !bpf_core_field_exists(struct mem_cgroup, memory))
        return limit;
    void *subsystems = (void *)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, subsys);
    void *cgroup = (void *)read_kernel_word(
        subsystems + sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    struct page_counter *counter = cgroup + bpf_core_field_offset(struct mem_cgroup, memory);
    for (int depth = 0; depth < 8 && counter; depth++) {
        __u64 most = BPF_CORE_READ(counter, max), high = BPF_CORE_READ(counter, high);

        limit = MIN(limit, MIN(most, high ?: most));
        counter = BPF_CORE_READ(counter, parent);
    }
    return limit;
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

static __always_inline void describe_ids(struct thread_record *record, struct task_struct *task)
{
    struct pid *tid = BPF_CORE_READ(task, thread_pid), *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 deepest = BPF_CORE_READ(tid, level);

    for (__u32 level = 0; level < RECORD_MAX_PID_LEVELS && level <= deepest; level++) {
        struct upid *process = upid_at(pid, level), *own = upid_at(tid, level);

        record->ids[level].namespace = BPF_CORE_READ(own, ns, ns.inum);
        record->ids[level].pid = BPF_CORE_READ(process, nr);
        record->ids[level].tid = BPF_CORE_READ(own, nr);
        record->head.detail = level + 1;
    }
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
    struct cgroup_walk walk = {scratch, BPF_CORE_READ(task, cgroups, dfl_cgrp, kn)};
    struct kernfs_node *cgroup = walk.node;
    record->head = (struct record){RECORD_THREAD, 0, what->flags, BPF_CORE_READ(task, pid), what->time};
    record->head.flags |= BPF_CORE_READ(task, signal, live.counter) > 1 ? THREAD_HAS_SIBLINGS : 0;
    record->started = what->started;
    record->cpu_ns =
        BPF_CORE_READ(task, signal, sum_sched_runtime) + BPF_CORE_READ(task, se.sum_exec_runtime);
    record->memory_limit_pages = memory_limit_of(what->task);
    record->pid = BPF_CORE_READ(task, tgid);
    record->forked_by = what->forked_by;
    thread->owner_stamp = describe_owner(record, task);
    bpf_core_read(record->comm, sizeof(record->comm), &leader->comm);
    bpf_core_read(record->name, sizeof(record->name), &task->comm);
    describe_ids(record, task);
    scratch->path_size = 0;
    bpf_loop(PATH_MAX_DEPTH, cgroup_path_step, &walk, 0);
    __u64 path_size = path_finish(scratch, scratch->thread_path);
    record->path_size = path_size;

    thread->announced = ring_send(&ring, record, sizeof(*record) + path_size);
    thread->exec_id = BPF_CORE_READ(task, self_exec_id);
    __builtin_memcpy(thread->name, record->name, sizeof(thread->name));
    thread->cgroup_id = BPF_CORE_READ(cgroup, id);
    thread->memory_limit_pages = record->memory_limit_pages;
    thread->visible_pid = visible_pid_of(what->task);
    return thread->announced;
}

/* The state of the current task's process, begun afresh after an exec. */
static __always_inline struct process_state *process_of(struct task_struct *task, __u64 now)
{
    struct thread *leader = thread_create(task->group_leader);

    if (!leader)
        return NULL;
    struct process_state *process = &leader->process;
    if (!process->started || process->exec_id != task->self_exec_id) {
        process->loading = is_in_exec(task);
        process->is_new = process->started || process->loading;
        process->started = process->is_new ? now : task->group_leader->start_time;
        process->exec_id = task->self_exec_id;
        process->scan_version = 0;
        process->maps_memory_file = false;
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
        thread->small_page_region = 0;
        thread->stack_low = 0;
        thread->stack_top = 0;
        __builtin_memset(thread->budget.code, 0, sizeof(thread->budget.code));
    }
    struct announcement what = {
        bpf_get_current_task(), now, process->started, 0, process->is_new ? THREAD_PROCESS_IS_NEW : 0, slot};
    return thread_send(thread, &what);
}
