/* Follows fork, exec and exit, and marks the tasks that were there before us. */
#pragma once

#include "exits.h"

#define MAX_ANCESTORS 256
#define CLONE_VM 0x100
#define CLONE_VFORK 0x4000

static __always_inline void count_lost_thread(void)
{
    struct cpu_counters *cpu = cpu_counters();

    if (cpu)
        __sync_fetch_and_add(&cpu->lost_threads, 1);
}

/* The daemon copies what it knows of the parent's mappings. If that is not all, the child scans its own. */
static __always_inline void start_process(struct thread *thread, const struct thread *watched_parent,
                                          struct task_struct *child, __u64 clone_flags)
{
    struct task_struct *parent = bpf_get_current_task_btf();
    /* After vfork the parent waits, and the child only calls exec. */
    bool shares_memory = (clone_flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
    struct thread *leader = thread_find(parent->group_leader);

    thread->process = (struct process_state){
        .exec_id = child->self_exec_id,
        .started = start_time_of(child),
        .scan_from = ADDRESS_LIMIT,
        .forked_by = watched_parent ? parent->pid : 0,
        .python_version = leader ? leader->process.python_version : 0,
        .inherits_mappings = watched_parent && thread_is_current(watched_parent, parent),
        .is_new = true,
        .shares_memory = shares_memory,
    };
    if (leader && shares_memory)
        leader->process.shares_memory = true;
}

static __always_inline int start_task(struct task_struct *child, __u64 clone_flags, __u32 slot)
{
    struct task_struct *parent = bpf_get_current_task_btf();
    const struct shared_state *state = shared_state();
    bool no_memory = false;

    count_hook_run();
    if (child->flags & PF_KTHREAD || !state || thread_find(child))
        return 0;
    struct thread *watched = thread_watched(parent, &no_memory), *known = watched ?: thread_find(parent);
    if (!known)
        return 0;
    __u64 now = record_clock();
    struct thread *thread = thread_create(child);
    if (!thread) {
        count_lost_thread();
        return 0;
    }

    __u64 sp = ((struct pt_regs *)bpf_task_pt_regs(child))->sp;
    thread->role = known->role;
    thread->exec_id = child->self_exec_id;
    thread->accounts.is_audited = state->is_counting;
    thread->stack_top = sp == ((struct pt_regs *)bpf_task_pt_regs(parent))->sp ? known->stack_top : sp;
    share_burst(known, thread);
    if (child->pid == child->tgid) {
        start_process(thread, watched, child, clone_flags);
        if (known->call.fork_started && !(clone_flags & CLONE_VM))
            thread->process.fork_ns = now - known->call.fork_started;
        /* After vfork the child has its parent's very mappings, so it can wait until it takes a fault. */
        if (watched && !(clone_flags & CLONE_VFORK))
            thread_send_in(thread, &thread->process, plain_address(child), now, slot);
    }
    known->call.fork_started = 0;
    count_time_since(now);
    return 0;
}

/* Unlike the fork tracepoint, this one also sees the threads that the kernel makes, such as io_uring's. */
SEC("tp_btf/task_newtask")
int task_created(__u64 *arguments)
{
    return start_task((void *)arguments[0], arguments[1], SLOT_FORK);
}

/*
 * From Linux 7.0 a program can be preempted, and is then skipped for the other tasks on its CPU. This hook
 * runs with interrupts off, before the child does, and makes up for a skipped task_created().
 */
SEC("tp_btf/sched_wakeup_new")
int preempt_task_woken(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[0], *parent = bpf_get_current_task_btf();
    __u64 shares_memory = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm) ? CLONE_VM : 0;

    return start_task(child, shares_memory | (child->vfork_done ? CLONE_VFORK : 0), SLOT_FAULT);
}

/* The daemon gets the program's file at once, since a short one may be gone soon. */
static __always_inline void describe_program(const struct thread *thread, struct task_struct *task, __u64 now)
{
    struct inode *inode = BPF_CORE_READ(task, mm, exe_file, f_inode);

    if (file_was_recent(BPF_CORE_READ(inode, i_ino), modified_ns(inode), now))
        return;
    struct vm_area_struct *vma = vma_at(task->mm->start_code);
    struct scan scan = {BPF_CORE_READ(vma, vm_start),
                        BPF_CORE_READ(vma, vm_end),
                        now,
                        thread->visible_pid,
                        CALL_OTHER,
                        SLOT_EXEC};

    if (vma)
        scan_next(&scan);
}

SEC("tp_btf/sched_process_exec")
int process_exec(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool no_memory = false;
    struct thread *thread = thread_watched(task, &no_memory);

    count_hook_run();
    if (!thread)
        return 0;
    __u64 now = record_clock();
    thread->accounts.untraced_allowed = UNTRACED_ANY;
    settle_accounts(thread, task, now);
    if (!thread_announce(thread, now, SLOT_EXEC))
        return 0;
    thread->is_loading = false;
    thread->known.stamp = 0;
    describe_program(thread, task, now);
    if (settings.from_locks && has_untraced_faults(thread))
        send_untraced_faults(thread, number_plus_one((void *)bpf_task_pt_regs(task)), now);
    count_time_since(now);
    return 0;
}

/* A thread is announced only when it faults. A gate must also know of one that never does. */
SEC("tp_btf/task_rename")
int thread_renamed(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf(), *renamed = (void *)arguments[0];
    struct ring ring;

    count_hook_run();
    if (is_in_exec(task) || !thread_known(task) || !ring_open(&ring))
        return 0;
    struct rename_record record = {{RECORD_RENAME, 0, 0, renamed->pid, record_clock()}, renamed->tgid, {}};
    bpf_probe_read_kernel_str(record.name, sizeof(record.name), (void *)arguments[1]);
    ring_send(&ring, &record, sizeof(record));
    return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_exit(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_find(task), *leader = thread_find(task->group_leader);

    count_hook_run();
    if (!thread || !leader)
        return 0;
    __u64 now = record_clock();
    bool is_watched = thread->role == ROLE_WATCHED, is_last = task->signal->live.counter == 0;
    if (is_watched)
        settle_accounts(thread, task, now);
    /* The daemon need not hear of a thread that did nothing, unless it ends a process that it knows. */
    bool is_news =
        thread->visible_pid || thread->announced || (is_watched && (is_last || has_untraced_faults(thread)));
    if (leader->process.started && is_news && (thread->announced || thread_announce(thread, now, SLOT_EXIT)))
        send_exit(thread);
    count_time_since(now);
    return 0;
}

struct ancestry {
    struct task_struct *task;
    __u32 role; /* enum thread_role */
};

static long ancestor_step(__u32 depth, struct ancestry *walk)
{
    struct task_struct *task = walk->task;

    if (BPF_CORE_READ(task, tgid) == (int)(bpf_get_current_pid_tgid() >> 32))
        walk->role = ROLE_OURS;
    else if (settings.target_pid && visible_pid_of((__u64)task) == settings.target_pid)
        walk->role = settings.from_exec && depth == 0 ? ROLE_UNTIL_EXEC : ROLE_WATCHED;
    walk->task = BPF_CORE_READ(task, real_parent);
    return walk->role != ROLE_NEW || walk->task == task;
}

/* BPF's clock ignores time namespaces. */
static __always_inline __s64 clock_offset_of(struct task_struct *task)
{
    if (!bpf_core_field_exists(struct time_namespace, offsets))
        return 0;
    struct time_namespace *namespace = BPF_CORE_READ(task, nsproxy, time_ns);
    return BPF_CORE_READ(namespace, offsets.monotonic.tv_sec) * 1000000000 +
           BPF_CORE_READ(namespace, offsets.monotonic.tv_nsec);
}

/* The daemon runs this over all tasks as it starts. */
SEC("iter/task")
int mark_task(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct shared_state *state = shared_state();

    if (!task || !state || !task->mm || task->flags & PF_KTHREAD)
        return 0;
    if (task->pid == (int)bpf_get_current_pid_tgid()) {
        state->clock_offset_ns = clock_offset_of(task);
        if (!state->direct_map)
            find_page_tables();
        find_page_array(state);
    }

    struct ancestry walk = {(void *)plain_address(task), ROLE_NEW};
    bpf_loop(MAX_ANCESTORS, ancestor_step, &walk, 0);
    if (walk.role == ROLE_NEW && (settings.target_pid || watches_cgroup()))
        return 0;
    struct thread *thread = thread_create(task);
    if (!thread) {
        count_lost_thread();
    } else if (thread->role == ROLE_NEW || walk.role == ROLE_OURS) {
        thread_start_watching(thread, task);
        thread->exec_id = task->self_exec_id;
        thread->role = walk.role == ROLE_NEW ? ROLE_WATCHED : walk.role;
    }
    return 0;
}

/* A new module may take the addresses of an old one. */
SEC("tp_btf/module_load")
int module_loaded(void *context __attribute__((unused)))
{
    struct shared_state *state = shared_state();

    if (state)
        __sync_fetch_and_add(&state->module_loads, 1);
    return 0;
}
