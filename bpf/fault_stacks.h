/* Sends a fault as a record of its own, with its kernel and user stack where there is room for them. */
#pragma once

#include "fault_ring.h"
#include "hotspot.h"
#include "page_evidence.h"
#include "python.h"
#include "sampling.h"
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

/* Fills in the stack of `record->fault`. In exec, the saved registers are still the old program's. */
static __always_inline void add_stack(void *context, struct stack_fault_record *record, struct thread *thread,
                                      struct task_struct *task, __u32 slot)
{
    struct record *head = &record->fault.head;
    bool in_kernel = head->flags & FAULT_IN_KERNEL;

    head->type = RECORD_FAULT_WITH_STACK;
    if (in_kernel)
        send_kernel_stack(context, head);
    if (in_kernel && (thread->is_loading || task->flags & (PF_IO_WORKER | PF_USER_WORKER))) {
        head->flags |= FAULT_WITHOUT_USER_STACK;
        record->stack.ip = 0;
    } else {
        send_user_stack(&record->stack, thread, head->time, slot);
        add_python_frames(&record->stack, thread, head->time, slot);
        describe_java_stack(&record->stack, task, head->time, slot);
    }
}

/* For the start hook. False if nothing was sent: the last quarter of the fault ring is kept for counts. */
static __always_inline bool send_fault_with_stack(void *context, const struct fault_ring *ring,
                                                  struct thread *thread, struct task_struct *task,
                                                  const struct fault_record *fault)
{
    struct stack_fault_record *record = fault_ring_reserve(ring, sizeof(*record), settings.ring_size / 4 * 3);

    if (!record)
        return false;
    record->fault = *fault;
    add_stack(context, record, thread, task, SLOT_FAULT);
    fault_ring_commit(ring, sizeof(*record));
    return true;
}

/* Ends the thread's runs, so that the daemon finds this fault as the last one in them. */
static __always_inline struct fault_record take_out_of_run(struct thread *thread, __u64 now)
{
    struct fault_state *fault = &thread->fault;

    fault->progress = FAULT_DETAILED;
    thread->run_stamp = now;
    KEEP_ORDER();
    return (struct fault_record){
        {RECORD_FAULT, fault->error_code, fault->flags | FAULT_WAS_COUNTED, bpf_get_current_pid_tgid(), now},
        fault->ip,
        fault->address};
}

/* Gives a fault that was only counted a record of its own, without a stack. */
__noinline int send_late_fault(struct thread *thread, __u64 now)
{
    struct ring ring;

    if (!thread || !ring_open(&ring))
        return 0;
    struct fault_record record = take_out_of_run(thread, now);
    if (!ring_send(&ring, &record, sizeof(record)))
        __sync_fetch_and_add(&ring.cpu->lost_details, 1);
    return 0;
}

/*
 * For a hook that shows that the fault under way is not ordinary. If it was only counted, it gets its detail
 * after all: its user stack is still as it was. A program that can be preempted passes SLOT_CALL.
 */
static __always_inline void give_fault_detail(void *context, struct thread *thread, __u32 slot)
{
    if (!MAY_SAMPLE || thread->fault.progress != FAULT_IN_RUN)
        return;
    struct scratch *scratch = scratch_of(slot);
    __u64 now = record_clock();
    struct ring ring;

    now = MAX(now, thread->fault.started + 1);
    if (!thread->fault.has_looked)
        look_before(thread, true);
    KEEP_ORDER();
    if (thread->fault.progress != FAULT_IN_RUN) /* It was preempted just now, which gave it its detail. */
        return;
    if (settings.stacks && scratch && ring_open(&ring) &&
        ring_has_room_for_detail(&ring, sizeof(scratch->late_fault)) && stack_slot_take(slot)) {
        scratch->late_fault.fault = take_out_of_run(thread, now);
        add_stack(context, &scratch->late_fault, thread, bpf_get_current_task_btf(), slot);
        if (!ring_send(&ring, &scratch->late_fault, sizeof(scratch->late_fault)))
            __sync_fetch_and_add(&ring.cpu->lost_details, 1);
        stack_slot_give_back(slot);
        ring.cpu->costs.stacks_ns += record_clock() - now;
    } else {
        send_late_fault(thread, now);
    }
}
