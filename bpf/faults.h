/* The per-fault path. A fault is counted here, at its start, whatever becomes of its detail. */
#pragma once

#include "budget.h"
#include "calls.h"
#include "fault_event.h"

#define FAULTS_A_MEASUREMENT 16

/* With no budget to keep, a short copy is timed only now and then: a longer one would show in the fault's
 * duration. 0 if this one is not. */
static __always_inline __u64 measurement_weight(const struct shared_state *state, struct thread *thread,
                                                struct task_struct *task, const struct fault_record *fault)
{
    if (state->budget_factor || fault->head.flags & FAULT_IN_KERNEL ||
        (settings.stacks && thread->stack_bytes > SHORT_STACK_BYTES))
        return 1;
    return task->min_flt % FAULTS_A_MEASUREMENT ? 0 : FAULTS_A_MEASUREMENT;
}

/* Returns when the fault's duration starts, which leaves our own work out; 0 if the fault is lost. */
static __always_inline __u64 send_fault(void *context, const struct lane *lane, struct thread *thread,
                                        struct task_struct *task, struct fault_record *fault)
{
    struct shared_state *state = shared_state();
    __u64 now = fault->head.time;

    if (!settings.timing || !state)
        return lane_send(lane, fault) ? now : 0;

    enum verdict verdict = state->budget_factor ? budget_verdict(thread, lane, fault) : VERDICT_SAMPLE;
    if (verdict == VERDICT_SKIP)
        fault->head.flags |= FAULT_NO_DETAIL;
    bool sent = settings.stacks && verdict != VERDICT_SKIP &&
                send_fault_with_stack(context, lane, thread, task, fault);
    if (!sent && !lane_send(lane, fault))
        return 0;
    __u64 weight = verdict == VERDICT_SKIP ? 0 : measurement_weight(state, thread, task, fault);
    if (!weight)
        return now;

    __u64 done = bpf_ktime_get_ns(), cost = done > now ? done - now : 0;
    lane->cpu->detail_ns += cost * weight;
    if (state->budget_factor)
        budget_charge(thread, verdict, cost, done);
    return now + cost;
}

static __always_inline int on_fault(void *context, __u64 ip, __u64 address, __u8 error_code, __u16 flags)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool no_memory = false;
    struct lane lane;

    /* Such a fault is a probe that is meant to fail, and ours are among them. */
    if (flags & FAULT_IN_KERNEL && (task->pagefault_disabled || !task->mm || (__s64)address < 0))
        return 0;
    struct thread *thread = thread_watched(task, &no_memory);
    if ((!thread && !no_memory) || !lane_open(&lane))
        return 0;

    if (settings.from_event)
        error_code = access_of_event(ip, address, flags & FAULT_IN_KERNEL);
    __u64 now = lane_clock(&lane), started = 0;
    struct fault_record fault = {{RECORD_FAULT, error_code, flags, task->pid, now}, ip, address};
    if (settings.timing && thread && thread->fault.started)
        fault_abandon(thread, now);
    /* exec maps a program with no call for us to see. */
    if (flags & FAULT_IN_KERNEL && thread && thread->process.loading && thread_is_current(thread, task))
        scan_mapping_at(thread, address, now);
    if (thread && (thread_is_current(thread, task) || thread_catch_up(thread, now, SLOT_FAULT)))
        started = send_fault(context, &lane, thread, task, &fault);
    if (!started)
        __sync_fetch_and_add(&lane.cpu->lost[RECORD_LOSS_FAULTS], 1);
    if (!thread || !settings.timing)
        return 0;
    fault_begin(thread, task, &fault, started);
    return 0;
}

/* On the software event for a fault's start, where the kernel lacks the two tracepoints. */
SEC("perf_event")
int event_fault(struct fault_event *event)
{
    bool in_kernel = event_is_in_kernel(event);

    return on_fault(event, event->ip, event->address, 0, in_kernel ? FAULT_IN_KERNEL : 0);
}

SEC("tp_btf/page_fault_user")
int user_fault(__u64 *arguments)
{
    return on_fault(arguments, ((struct pt_regs *)arguments[1])->REG_IP, arguments[0], arguments[2], 0);
}

SEC("tp_btf/page_fault_kernel")
int kernel_fault(__u64 *arguments)
{
    return on_fault(arguments, ((struct pt_regs *)arguments[1])->REG_IP, arguments[0], arguments[2],
                    FAULT_IN_KERNEL);
}
