/* Follows fork, exec and exit, and marks the tasks that were there before us. */
#pragma once

#include "budget.h"
#include "calls.h"

#define MAX_ANCESTORS 256

static __always_inline void count_lost_thread(void)
{
    struct ring ring;

    if (ring_open(&ring))
        __sync_fetch_and_add(&ring.cpu->lost_threads, 1);
}

static __always_inline void announce_child(struct thread *thread, struct task_struct *parent,
                                           __u64 child_address, bool inherits)
{
    struct shared_state *state = shared_state();
    __u64 now = bpf_ktime_get_ns();
    struct announcement what = {child_address,
                                now,
                                thread->process.started,
                                parent->pid,
                                THREAD_PROCESS_IS_NEW | (inherits ? THREAD_INHERITS_MAPPINGS : 0),
                                SLOT_FORK};

    if (state && thread_send(thread, &what) && inherits) {
        thread->process.scan_version = state->rescans + 1;
        thread->process.scan_from = ADDRESS_LIMIT;
    }
}

SEC("tp_btf/sched_process_fork")
int process_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    struct thread *known = thread_find(parent);
    bool no_memory = false;

    if (child->flags & PF_KTHREAD)
        return 0;
    struct thread *watched = thread_watched(parent, &no_memory);
    known = watched ?: known;
    if (!known)
        return 0;
    struct thread *thread = thread_create(child);
    if (!thread) {
        count_lost_thread();
        return 0;
    }

    __u64 sp = ((struct pt_regs *)bpf_task_pt_regs(child))->sp;
    thread->role = known->role;
    thread->exec_id = child->self_exec_id;
    thread->stack_top = sp == ((struct pt_regs *)bpf_task_pt_regs(parent))->sp ? known->stack_top : sp;
    budget_split(&known->budget, &thread->budget);
    if (child->pid != child->tgid)
        return 0;
    struct thread *leader = thread_find(parent->group_leader);
    thread->process = (struct process_state){.exec_id = child->self_exec_id,
                                             .started = child->start_time,
                                             .is_new = true,
                                             .maps_memory_file = leader && leader->process.maps_memory_file};
    if (watched)
        announce_child(thread, parent, plain_address(child), thread_is_current(watched, parent));
    return 0;
}

SEC("tp_btf/sched_process_exec")
int process_exec(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool no_memory = false;
    struct thread *thread = thread_watched(task, &no_memory);
    __u64 now = bpf_ktime_get_ns();

    if (!thread || !process_of(task, now))
        return 0;
    /* A fault during exec has described a half-built address space. */
    thread->process.loading = false;
    thread->process.scan_version = 0;
    thread->epoch = 0;
    if (thread->fault.started)
        fault_abandon(thread, now);

    struct call call = {.number_plus_one = number_plus_one((void *)bpf_task_pt_regs(task))};
    if (thread_catch_up(thread, now, SLOT_EXEC) && settings.from_locks && has_untraced_faults(thread, task))
        send_call(thread, &call, now, SLOT_EXEC);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_exit(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_find(task), *leader = thread_find(task->group_leader);
    bool is_last = task->signal->live.counter == 0;
    __u64 now = bpf_ktime_get_ns();
    struct call call = {};
    struct ring ring;

    if (!thread || !leader || !leader->process.started || !ring_open(&ring))
        return 0;
    if (thread->fault.started)
        fault_abandon(thread, now);
    bool untraced = thread->role == ROLE_WATCHED && has_untraced_faults(thread, task);
    if (!thread->visible_pid && !thread->announced && !untraced && (!is_last || thread->role != ROLE_WATCHED))
        return 0;
    if (!thread->announced && !thread_announce(thread, now, SLOT_EXIT))
        return 0;
    if (untraced)
        send_call(thread, &call, now, SLOT_EXIT);

    struct exit_record record = {{RECORD_EXIT, is_last, 0, task->pid, now},
                                 task->signal->sum_sched_runtime + task->se.sum_exec_runtime,
                                 {}};
    bpf_core_read(record.name, sizeof(record.name), &task->comm);
    ring_send(&ring, &record, sizeof(record));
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

/* The daemon runs this over all tasks as it starts. */
SEC("iter/task")
int mark_task(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct shared_state *state = shared_state();

    if (!task || !state || !task->mm || task->flags & PF_KTHREAD)
        return 0;
    if ((settings.timing || settings.from_event) && !state->direct_map &&
        task->pid == (int)bpf_get_current_pid_tgid())
        find_page_tables();

    struct ancestry walk = {(void *)plain_address(task), ROLE_NEW};
    bpf_loop(MAX_ANCESTORS, ancestor_step, &walk, 0);
    if (walk.role == ROLE_NEW && (settings.target_pid || settings.in_cgroup))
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
