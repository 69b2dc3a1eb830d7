/*
 * Splits a fault's time by what it was waiting for. A wait that is under way owns any sleep inside it.
 * Ordinary faults pass none of these hooks, and every fault that does gets its detail.
 */
#pragma once

#include "accounts.h"
#include "exits.h"

static __always_inline void start_waiting(struct fault_waits *waits)
{
    if (!waits->has_waited)
        *waits = (struct fault_waits){.has_waited = true, .lock_holder = -1};
}

static __always_inline void wait_begin(struct fault_waits *waits, enum record_wait wait, bool is_sleep)
{
    start_waiting(waits);
    if (waits->current != RECORD_WAIT_NONE)
        return;
    waits->current = wait;
    waits->is_sleep = is_sleep;
    waits->began = record_clock();
}

static __always_inline void wait_end(struct fault_waits *waits, __u64 wait)
{
    if (!waits->has_waited || waits->current != wait || wait == RECORD_WAIT_NONE)
        return;
    waits->ended = record_clock();
    OPAQUE(wait);
    if (wait < RECORD_WAIT_COUNT)
        waits->total_ns[wait] += waits->ended - waits->began;
    waits->current = RECORD_WAIT_NONE;
}

static __always_inline enum record_wait reason_for_sleep(struct task_struct *task, struct thread *thread)
{
    const struct fault_waits *waits = &thread->waits;
    struct fault_state *fault = &thread->fault;

    if (BPF_CORE_READ_BITFIELD(task, in_iowait))
        return waits->has_waited && waits->is_throttled ? RECORD_WAIT_WRITEBACK : RECORD_WAIT_IO;

    struct vm_area_struct *vma = vma_at(fault->address);
    if (!vma || !userfaultfd_handles(vma, fault) || (waits->has_waited && waits->current) ||
        fault->evidence & (EVIDENCE_SWAP_ENTRY | EVIDENCE_NUMA_HINT))
        return RECORD_WAIT_OTHER;
    fault->evidence |= EVIDENCE_USERFAULTFD;
    return RECORD_WAIT_USERFAULTFD;
}

/* A thread that leaves its CPU outside a fault has its accounts settled, so that an idle one owes nothing. */
SEC("tp_btf/sched_switch")
int timing_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1];
    __u32 state = arguments[3];
    struct thread *thread = thread_known(previous);

    count_hook_run();
    if (thread)
        finish_file_batch(thread, 0);
    if (thread && !(state & TASK_DEAD) && fault_is_under_way(thread, previous)) {
        give_fault_detail(arguments, thread, SLOT_FAULT);
        /* One that is preempted on its way to sleep is waiting already. */
        wait_begin(&thread->waits, state ? reason_for_sleep(previous, thread) : RECORD_WAIT_CPU, true);
    } else if (thread && !thread->accounts.is_being_updated) {
        settle_accounts(thread, previous, 0);
        if (state & TASK_DEAD && thread->announced)
            send_exit(thread);
    }
    thread = thread_find((void *)arguments[2]);
    if (thread && thread->waits.is_sleep)
        wait_end(&thread->waits, thread->waits.current);
    return 0;
}

static __always_inline struct thread *thread_at_mapping_lock(__u64 *arguments)
{
    struct mm_struct *mm = bpf_get_current_task_btf()->mm;

    return mm && (void *)arguments[0] == &mm->mmap_lock ? thread_in_fault() : NULL;
}

SEC("tp_btf/contention_begin")
int timing_lock_begin(__u64 *arguments)
{
    struct thread *thread = thread_at_mapping_lock(arguments);

    if (!thread)
        return 0;
    __s16 call = call_of_task(mapping_lock_writer());
    give_fault_detail(arguments, thread, SLOT_CALL);
    wait_begin(&thread->waits, RECORD_WAIT_MAPPING_LOCK, false);
    if (call >= 0)
        thread->waits.lock_holder = call;
    return 0;
}

SEC("tp_btf/contention_end")
int timing_lock_end(__u64 *arguments)
{
    struct thread *thread = thread_at_mapping_lock(arguments);

    if (thread)
        wait_end(&thread->waits, RECORD_WAIT_MAPPING_LOCK);
    return 0;
}

/* A program on a tracepoint that a kernel may lack, which runs `action` on a faulting `thread`. */
#define WHILE_FAULTING(tracepoint, action) \
    SEC("tp_btf/" #tracepoint) \
    int timing_##tracepoint(void *context __attribute__((unused))) \
    { \
        struct thread *thread = thread_in_fault(); \
        if (thread) \
            action; \
        return 0; \
    }

/* The same, for work that the fault is about to do. */
#define BEFORE_WORK(tracepoint, action) \
    SEC("tp_btf/" #tracepoint) \
    int timing_##tracepoint(__u64 *arguments) \
    { \
        struct thread *thread = thread_in_fault(); \
        if (thread) \
            give_fault_detail(arguments, thread, SLOT_CALL); \
        if (thread) \
            action; \
        return 0; \
    }

static __always_inline void cgroup_reclaim_begins(struct thread *thread)
{
    wait_begin(&thread->waits, RECORD_WAIT_RECLAIM, false);
    if (thread->memory_limit_pages != memory_limit_of(bpf_get_current_task()))
        thread->announced = false;
}

/* The sleep that follows, if any, gives the fault its detail. */
static __always_inline void writeback_holds_up(struct fault_waits *waits)
{
    start_waiting(waits);
    waits->is_throttled = true;
}

BEFORE_WORK(mm_vmscan_direct_reclaim_begin, wait_begin(&thread->waits, RECORD_WAIT_RECLAIM, false))
WHILE_FAULTING(mm_vmscan_direct_reclaim_end, wait_end(&thread->waits, RECORD_WAIT_RECLAIM))
BEFORE_WORK(mm_vmscan_memcg_reclaim_begin, cgroup_reclaim_begins(thread))
WHILE_FAULTING(mm_vmscan_memcg_reclaim_end, wait_end(&thread->waits, RECORD_WAIT_RECLAIM))
BEFORE_WORK(mm_compaction_begin, wait_begin(&thread->waits, RECORD_WAIT_COMPACTION, false))
WHILE_FAULTING(mm_compaction_end, wait_end(&thread->waits, RECORD_WAIT_COMPACTION))
WHILE_FAULTING(balance_dirty_pages, writeback_holds_up(&thread->waits))
WHILE_FAULTING(folio_wait_writeback, writeback_holds_up(&thread->waits))
