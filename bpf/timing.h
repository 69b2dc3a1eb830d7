/* A fault's end: how long it took, and the evidence from which the daemon tells its cause. */
#pragma once

#include "fault_stacks.h"
#include "missing_pages.h"

#define GFP_MOVABLE 0x8
#define GFP_ZERO 0x100
#define SIGBUS 7
#define SIGSEGV 11
#define SIGINFO_ADDRESS_OFFSET 16
#define USERFAULTFD_SHORTEST_NS 3000

static __always_inline void fault_begin(struct thread *thread, struct task_struct *task,
                                        const struct fault_record *record, __u64 now)
{
    struct fault_state *fault = &thread->fault;

    fault->address = record->address;
    fault->ip = record->ip;
    fault->error_code = record->head.detail;
    fault->flags = record->head.flags;
    fault->minor_before = task->min_flt;
    fault->major_before = task->maj_flt;
    if (fault->flags & FAULT_IN_KERNEL)
        fault->call_stamp = call_stamp(task);
    fault->pages = 0;
    fault->waited = false;
    fault->evidence = fault->error_code & ACCESS_PRESENT ? 0 : missing_page_evidence(thread, task);
    fault->started = now;
}

static __always_inline __u16 huge_page_evidence(struct thread *thread)
{
    __u64 region = (thread->fault.address >> HUGE_PAGE_SHIFT) + 1;
    struct page_table_entry entry = {};

    if ((region == thread->small_page_region && thread->fault.pages < 1U << LEVEL_BITS) ||
        !page_table_entry_at(&entry, thread->fault.address))
        return 0;
    bool huge = entry.shift > PAGE_SHIFT && entry_is_present(&entry);
    thread->small_page_region = huge ? 0 : region;
    return huge ? EVIDENCE_HUGE : 0;
}

/*
 * A handler can answer before the thread has gone to sleep. Every missing anonymous page is its to serve; of
 * the other faults that it asked for, we cannot tell.
 */
static __always_inline __u16 userfaultfd_evidence(const struct fault_state *fault, __u64 duration)
{
    bool present = fault->error_code & ACCESS_PRESENT;

    if (duration < USERFAULTFD_SHORTEST_NS || (present && fault->pages) ||
        fault->evidence & (EVIDENCE_SWAP_ENTRY | EVIDENCE_NUMA_HINT | EVIDENCE_USERFAULTFD))
        return 0;
    struct vm_area_struct *vma = vma_at(fault->address);
    if (!vma || !userfaultfd_handles(vma, fault))
        return 0;
    return present || BPF_CORE_READ(vma, vm_ops) ? EVIDENCE_UNCERTAIN : EVIDENCE_USERFAULTFD;
}

static __always_inline void describe_end(struct fault_end_record *record, struct thread *thread, __u32 tid,
                                         enum fault_outcome outcome, __u64 now)
{
    struct fault_state *fault = &thread->fault;
    __u64 duration = now - fault->started;

    fault->started = 0;
    if (outcome <= OUTCOME_MAJOR)
        fault->evidence |= huge_page_evidence(thread) | userfaultfd_evidence(fault, duration);
    *record = (struct fault_end_record){
        .head = {RECORD_FAULT_END, outcome, fault->evidence, tid, now},
        .duration = duration,
        .pages = fault->pages,
        .lock_holder = -1,
    };
    if (fault->waited)
        describe_waits(record, fault);
}

/* A fault that the budget skipped gets its detail after all. Its user stack is still as it was. */
static __always_inline void send_late_stack(void *context, const struct lane *lane, struct thread *thread,
                                            struct task_struct *task, __u64 now)
{
    const struct fault_state *fault = &thread->fault;
    struct fault_record record = {{RECORD_FAULT, fault->error_code,
                                   (fault->flags & FAULT_IN_KERNEL) | FAULT_LATE_STACK, task->pid, now},
                                  fault->ip,
                                  fault->address};

    send_fault_with_stack(context, lane, thread, task, &record);
}

static __always_inline void fault_end(void *context, struct thread *thread, struct task_struct *task,
                                      enum fault_outcome outcome)
{
    struct fault_end_record record;
    struct lane lane;

    if (!lane_open(&lane))
        return;
    __u64 now = lane_clock(&lane);
    if (settings.stacks && thread->fault.flags & FAULT_NO_DETAIL)
        send_late_stack(context, &lane, thread, task, now);
    describe_end(&record, thread, task->pid, outcome, now);
    lane_send(&lane, &record);
}

/* On both the minor and the major software event. */
SEC("perf_event")
int timing_fault_done(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_find(task);

    if (!thread)
        return 0;
    struct fault_state *fault = &thread->fault;
    bool major = (__u32)task->maj_flt != fault->major_before;
    /* Also for a fault that the ring had no room for, which is lost and not untraced. */
    thread->minor_faults += !major;
    thread->major_faults += major;
    if (fault->flags & FAULT_NO_DETAIL && !major && !fault->waited && fault->pages <= 1)
        fault->started = 0;
    if (fault->started)
        fault_end(context, thread, task, major ? OUTCOME_MAJOR : OUTCOME_MINOR);
    return 0;
}

SEC("tp_btf/signal_generate")
int timing_signal(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    int signal = (int)arguments[0];
    struct thread *thread = signal == SIGSEGV || signal == SIGBUS ? thread_in_fault(task) : NULL;

    if (thread && untagged(read_kernel_word((void *)plain_address((void *)arguments[1]) +
                                            SIGINFO_ADDRESS_OFFSET)) == thread->fault.address)
        fault_end(arguments, thread, task, OUTCOME_SIGNAL);
    return 0;
}

/* Page tables and the kernel's other own needs are not movable. */
SEC("tp_btf/mm_page_alloc")
int timing_page_alloc(__u64 *arguments)
{
    __u32 order = arguments[1], flags = arguments[2];
    struct thread *thread =
        flags & GFP_MOVABLE && arguments[0] ? thread_in_fault(bpf_get_current_task_btf()) : NULL;

    if (thread) {
        thread->fault.pages += 1U << order;
        thread->fault.evidence |= flags & GFP_ZERO ? EVIDENCE_ZEROED : 0;
    }
    return 0;
}
