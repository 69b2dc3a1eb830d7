/* Describes the end of a fault that has its own record: its outcome, its duration, its waits and its page. */
#pragma once

#include "fault_stacks.h"
#include "file_batches.h"

static __always_inline __u64 call_stamp(struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

    return (call_number(regs) * GOLDEN_RATIO + regs->REG_ARGUMENT_2) * GOLDEN_RATIO + regs->REG_IP;
}

static __always_inline bool has_unaccounted_faults(const struct thread *thread, struct task_struct *task)
{
    return task->min_flt != thread->accounts.minor || task->maj_flt != thread->accounts.major;
}

/*
 * No hook may have seen the latest fault end. It is over once the kernel has counted it, or, if it failed,
 * once its thread does something else. Without sampling, the end hook follows the kernel's count at once.
 */
static __always_inline bool fault_is_under_way(const struct thread *thread, struct task_struct *task)
{
    if (thread->fault.progress == FAULT_NONE || (has_unaccounted_faults(thread, task) && is_sampling()))
        return false;
    if (thread->fault.flags & FAULT_IN_KERNEL)
        return thread->fault.call_stamp == call_stamp(task);
    return ((struct pt_regs *)bpf_task_pt_regs(task))->REG_IP == thread->fault.ip;
}

/* The current thread, if it is watched and in a fault. */
static __always_inline struct thread *thread_in_fault(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_known(task);

    count_hook_run();
    return thread && fault_is_under_way(thread, task) ? thread : NULL;
}

/* Names the longest wait. */
__noinline int describe_waits(struct fault_end_record *record, const struct fault_waits *waits)
{
    __u64 longest_ns = 0;

    if (!record || !waits)
        return 0;
    for (int wait = 1; wait < RECORD_WAIT_COUNT; wait++) {
        if (waits->total_ns[wait] > longest_ns) {
            longest_ns = waits->total_ns[wait];
            record->wait = wait;
        }
    }
    record->wait_share = MIN(longest_ns * 255 / (record->duration | 1), 255);
    record->lock_holder = waits->lock_holder;
    return 0;
}

/* Completes a record that has its head. */
static __always_inline void describe_end(struct fault_end_record *record, struct thread *thread,
                                         enum fault_outcome outcome, bool is_timed)
{
    struct fault_state *fault = &thread->fault;
    const struct fault_waits *waits = &thread->waits;
    __u64 ended = is_timed ? record->head.time : waits->has_waited ? waits->ended : 0;

    fault->progress = FAULT_NONE;
    fault->evidence |= is_timed ? 0 : EVIDENCE_UNTIMED;
    record->duration = ended > fault->started ? ended - fault->started : 0;
    record->lock_holder = -1;
    if (waits->has_waited)
        describe_waits(record, waits);
    /* Without sampling an end is hardly ever late, and that is not worth the time to verify. */
    if (!fault->has_looked || (!is_timed && !MAY_SAMPLE))
        fault->evidence |= EVIDENCE_TOO_LATE;
    else if (outcome <= OUTCOME_MAJOR)
        look_after(thread, record);
    record->head.flags = fault->evidence;
}

/* For a hook at the fault's very end. Its program cannot be preempted. */
static __always_inline void end_fault_now(struct thread *thread, struct task_struct *task,
                                          enum fault_outcome outcome)
{
    struct fault_ring ring;

    if (!fault_ring_open(&ring))
        return;
    struct fault_end_record record = {
        .head = {RECORD_FAULT_END, outcome, 0, task->pid, fault_ring_clock(&ring)}};
    describe_end(&record, thread, outcome, true);
    finish_file_batch(thread, record.head.time);
    if (sees_copies() && outcome <= OUTCOME_MAJOR && fault_mapping_flags(thread) & MAPPING_FILE)
        send_large_folios(thread, record.head.time);
    fault_ring_send(&ring, &record);
}

/* For a fault that turns out to have ended some time ago. */
static __always_inline void end_fault_late(struct thread *thread, enum fault_outcome outcome, __u64 now)
{
    struct ring ring;

    now = MAX(now, thread->fault.started + 1);
    if (MAY_SAMPLE && thread->fault.progress == FAULT_IN_RUN)
        send_late_fault(thread, now);
    struct fault_end_record record = {
        .head = {RECORD_FAULT_END, outcome, 0, bpf_get_current_pid_tgid(), now}};
    describe_end(&record, thread, outcome, false);
    finish_file_batch(thread, now);
    if (ring_open(&ring))
        ring_send(&ring, &record, sizeof(record));
}
