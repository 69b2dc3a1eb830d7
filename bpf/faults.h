/* The per-fault path. A fault is counted here, at its start, whatever becomes of its detail. */
#pragma once

#include "calls.h"

#define SLOW_STACK_BYTES 2048 /* copying more would show in the fault's duration */

static __always_inline void send_kernel_stack(void *context, const struct ring *ring,
                                              const struct record *fault)
{
    struct kernel_stack_record *record = NULL;

    if (ring_has_room_for_detail(ring, sizeof(*record)))
        record = ring_reserve(ring, struct kernel_stack_record);
    if (!record)
        return;
    long size = bpf_get_stack(context, record->ips, sizeof(record->ips), 0);
    record->head =
        (struct record){RECORD_KERNEL_STACK, (__u64)MAX(size, 0) / sizeof(__u64), 0, fault->tid, fault->time};
    ring_submit(ring, record);
}

static __always_inline bool send_fault(const struct ring *ring, const struct fault_record *fault)
{
    struct fault_record *record = ring_reserve(ring, struct fault_record);

    if (!record)
        return false;
    *record = *fault;
    ring_submit(ring, record);
    return true;
}

/* In exec, once the old program is gone, the saved registers are still the old program's. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
    struct thread *leader = BPF_CORE_READ_BITFIELD(task, in_execve) ? thread_find(task->group_leader) : NULL;

    return !leader || !leader->process.loading;
}

/* Moves `now` on if it took long, so that the fault's duration leaves our own work out. */
static __always_inline bool send_fault_with_stack(const struct ring *ring, struct thread *thread,
                                                  struct task_struct *task, const struct fault_record *fault,
                                                  __u64 *now)
{
    struct scratch *scratch = scratch_of(SLOT_FAULT);
    bool in_kernel = fault->head.flags & FAULT_IN_KERNEL;

    if (!scratch || !ring_has_room_for_detail(ring, sizeof(struct stack_fault_record)))
        return false;
    struct stack_fault_record *record = &scratch->fault;
    record->fault = *fault;
    record->fault.head.type = RECORD_FAULT_WITH_STACK;
    if (!in_kernel || has_user_stack(task)) {
        send_user_stack(&record->stack, thread, *now, SLOT_FAULT);
    } else {
        record->fault.head.flags |= FAULT_WITHOUT_USER_STACK;
        record->stack.ip = 0;
    }
    if (!ring_send(ring, record, sizeof(*record)))
        return false;
    if (in_kernel || record->stack.segments[0].size > SLOW_STACK_BYTES)
        *now = bpf_ktime_get_ns();
    return true;
}

static __always_inline int on_fault(__u64 *arguments, __u16 flags)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool no_memory = false;
    struct ring ring;

    /* Such a fault is a probe that is meant to fail, and ours are among them. */
    if (flags & FAULT_IN_KERNEL && (task->pagefault_disabled || !task->mm || (__s64)arguments[0] < 0))
        return 0;
    struct thread *thread = thread_watched(task, &no_memory);
    if ((!thread && !no_memory) || !ring_open(&ring))
        return 0;

    __u64 now = bpf_ktime_get_ns();
    if (settings.timing && thread && thread->fault.started)
        fault_abandon(thread, task, now);
    if (!thread || !(thread_is_current(thread, task) || thread_catch_up(thread, now, SLOT_FAULT))) {
        ring_count_loss(&ring, RECORD_LOSS_FAULTS);
        return 0;
    }

    struct fault_record fault = {{RECORD_FAULT, arguments[2], flags, task->pid, now},
                                 ((struct pt_regs *)arguments[1])->ip,
                                 arguments[0]};
    if (settings.stacks && flags & FAULT_IN_KERNEL)
        send_kernel_stack(arguments, &ring, &fault.head);
    bool sent = settings.stacks && send_fault_with_stack(&ring, thread, task, &fault, &now);
    if (!sent && !send_fault(&ring, &fault))
        ring_count_loss(&ring, RECORD_LOSS_FAULTS);
    else if (settings.timing)
        fault_begin(thread, task, arguments[0], arguments[2], now);
    return 0;
}

SEC("tp_btf/page_fault_user")
int user_fault(__u64 *arguments)
{
    return on_fault(arguments, 0);
}

SEC("tp_btf/page_fault_kernel")
int kernel_fault(__u64 *arguments)
{
    return on_fault(arguments, FAULT_IN_KERNEL);
}
