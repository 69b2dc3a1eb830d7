/* A fault that fails has no end event. It is known to be over once its thread does something else. */
#pragma once

#include "threads.h"

static __always_inline __u64 call_stamp(struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

    return (call_number(regs) * GOLDEN_RATIO + regs->REG_ARGUMENT_2) * GOLDEN_RATIO + regs->REG_IP;
}

static __always_inline bool fault_is_over(const struct thread *thread, struct task_struct *task)
{
    if (thread->fault.flags & FAULT_IN_KERNEL)
        return thread->fault.call_stamp != call_stamp(task);
    return ((struct pt_regs *)bpf_task_pt_regs(task))->REG_IP != thread->fault.ip;
}

__noinline int fault_abandon(struct thread *thread, __u64 now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct ring ring;

    if (!thread || !ring_open(&ring))
        return 0;
    bool major = (__u32)task->maj_flt != thread->fault.major_before;
    bool counted = major || (__u32)task->min_flt != thread->fault.minor_before;
    struct fault_end_record record = {
        .head = {RECORD_FAULT_END, counted ? OUTCOME_UNSEEN : OUTCOME_UNFINISHED, 0, task->pid, now}};

    thread->major_faults += major;
    thread->minor_faults += counted && !major;
    thread->fault.started = 0;
    ring_send(&ring, &record, sizeof(record));
    return 0;
}
