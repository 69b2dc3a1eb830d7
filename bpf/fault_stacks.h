/* Sends a fault together with its kernel and user stack. */
#pragma once

#include "lanes.h"
#include "stacks.h"

static __always_inline void send_kernel_stack(void *context, const struct record *fault)
{
    struct kernel_stack_record *record = NULL;
    struct ring ring;

    if (ring_open(&ring) && ring_has_room_for_detail(&ring, sizeof(*record)))
        record = ring_reserve(&ring, struct kernel_stack_record);
    if (!record)
        return;
    long size = bpf_get_stack(context, record->ips, sizeof(record->ips), 0);
    record->head =
        (struct record){RECORD_KERNEL_STACK, (__u64)MAX(size, 0) / sizeof(__u64), 0, fault->tid, fault->time};
    ring_submit(&ring, record);
}

/* In exec, once the old program is gone, the saved registers are still the old program's. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
    struct thread *leader = is_in_exec(task) ? thread_find(task->group_leader) : NULL;

    return !leader || !leader->process.loading;
}

/* The tracepoint for a fault in user mode has them at hand, which saves a call. */
static __always_inline const struct pt_regs *user_registers(void *context, struct task_struct *task,
                                                            const struct fault_record *fault)
{
    if (settings.from_event || fault->head.flags & (FAULT_IN_KERNEL | FAULT_LATE_STACK))
        return (void *)bpf_task_pt_regs(task);
    return (void *)((__u64 *)context)[1];
}

/* False if nothing was sent: the last quarter of a lane is kept for counts. */
static __always_inline bool send_fault_with_stack(void *context, const struct lane *lane,
                                                  struct thread *thread, struct task_struct *task,
                                                  const struct fault_record *fault)
{
    struct stack_fault_record *record = lane_reserve(lane, sizeof(*record), settings.ring_size / 4 * 3);
    bool in_kernel = fault->head.flags & FAULT_IN_KERNEL;

    if (!record)
        return false;
    if (in_kernel)
        send_kernel_stack(context, &fault->head);
    record->fault = *fault;
    record->fault.head.type = RECORD_FAULT_WITH_STACK;
    if (!in_kernel || has_user_stack(task)) {
        send_user_stack(&record->stack, thread, task, user_registers(context, task, fault), fault->head.time,
                        SLOT_FAULT);
    } else {
        record->fault.head.flags |= FAULT_WITHOUT_USER_STACK;
        record->stack.ip = 0;
    }
    lane_commit(lane, sizeof(*record));
    return true;
}
