/* Splits a fault's time by what it was waiting for. A wait that is under way owns any sleep inside it. */
#pragma once

#include "unfinished.h"
#include "vma.h"

#define RWSEM_READER_OWNED 0x1
#define RWSEM_FLAGS 0x7
#define SYSTEM_CALL_LIMIT 1024

/* Without this, the daemon would soon take a skipped fault for a quick one that is over. */
static __always_inline void promise_end(void)
{
    struct record record = {RECORD_FAULT_WAITS, 0, 0, bpf_get_current_pid_tgid(), bpf_ktime_get_ns()};
    struct ring ring;

    if (ring_open(&ring))
        ring_send(&ring, &record, sizeof(record));
}

static __always_inline void start_waiting(struct fault_state *fault)
{
    if (fault->waited)
        return;
    if (fault->flags & FAULT_NO_DETAIL)
        promise_end();
    fault->waited = true;
    fault->wait = RECORD_WAIT_NONE;
    fault->throttled = false;
    fault->lock_holder = -1;
    __builtin_memset(fault->wait_ns, 0, sizeof(fault->wait_ns));
}

static __always_inline void wait_begin(struct fault_state *fault, enum record_wait wait, bool is_sleep)
{
    start_waiting(fault);
    if (fault->wait != RECORD_WAIT_NONE)
        return;
    fault->wait = wait;
    fault->wait_is_sleep = is_sleep;
    fault->wait_started = bpf_ktime_get_ns();
}

static __always_inline void wait_end(struct fault_state *fault, __u64 wait)
{
    if (!fault->waited || fault->wait != wait || wait == RECORD_WAIT_NONE)
        return;
    __u64 elapsed = bpf_ktime_get_ns() - fault->wait_started;
    OPAQUE(wait);
    if (wait < RECORD_WAIT_COUNT)
        fault->wait_ns[wait] += elapsed;
    fault->wait = RECORD_WAIT_NONE;
}

__noinline int longest_wait(const struct fault_state *fault)
{
    __u64 longest_ns = 0;
    int longest = RECORD_WAIT_NONE;

    for (int wait = 1; fault && wait < RECORD_WAIT_COUNT; wait++) {
        if (fault->wait_ns[wait] > longest_ns) {
            longest_ns = fault->wait_ns[wait];
            longest = wait;
        }
    }
    return longest;
}

static __always_inline void describe_waits(struct fault_end_record *record, const struct fault_state *fault)
{
    __u64 wait = longest_wait(fault);

    OPAQUE(wait);
    if (wait >= RECORD_WAIT_COUNT)
        return;
    record->wait = wait;
    record->wait_share = MIN(fault->wait_ns[wait] * 255 / (record->duration | 1), 255);
    record->lock_holder = fault->lock_holder;
}

static __always_inline bool userfaultfd_handles(struct vm_area_struct *vma, const struct fault_state *fault)
{
    __u64 modes = fault->error_code & ACCESS_PRESENT ? VM_UFFD_WP : VM_UFFD_MISSING | VM_UFFD_MINOR;

    return (BPF_CORE_READ(vma, vm_flags) & modes) && bpf_core_field_exists(vma->vm_userfaultfd_ctx) &&
           BPF_CORE_READ(vma, vm_userfaultfd_ctx.ctx);
}

static __always_inline enum record_wait reason_for_sleep(struct task_struct *task, struct fault_state *fault)
{
    if (BPF_CORE_READ_BITFIELD(task, in_iowait))
        return fault->waited && fault->throttled ? RECORD_WAIT_WRITEBACK : RECORD_WAIT_IO;

    struct vm_area_struct *vma = vma_at(fault->address);
    if (!vma || !userfaultfd_handles(vma, fault) || (fault->waited && fault->wait) ||
        fault->evidence & (EVIDENCE_SWAP_ENTRY | EVIDENCE_NUMA_HINT))
        return RECORD_WAIT_OTHER;
    fault->evidence |= EVIDENCE_USERFAULTFD;
    return RECORD_WAIT_USERFAULTFD;
}

SEC("tp_btf/sched_switch")
int timing_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    bool runnable =
        (__u32)arguments[3] == 0; /* One that is preempted on its way to sleep is waiting already. */
    struct thread *thread = thread_in_fault(previous);

    if (thread && fault_is_over(thread, previous))
        fault_abandon(thread, bpf_ktime_get_ns());
    else if (thread)
        wait_begin(&thread->fault, runnable ? RECORD_WAIT_CPU : reason_for_sleep(previous, &thread->fault),
                   true);
    thread = thread_in_fault(next);
    if (thread && thread->fault.wait_is_sleep)
        wait_end(&thread->fault, thread->fault.wait);
    return 0;
}

static __always_inline struct thread *thread_at_mapping_lock(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct mm_struct *mm = task->mm;

    return mm && (void *)arguments[0] == &mm->mmap_lock ? thread_in_fault(task) : NULL;
}

/* The system call of the lock's writer. Its registers lie as far into its kernel stack as ours do. */
static __always_inline __s16 lock_holders_call(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 owner = task->mm->mmap_lock.owner.counter;
    struct task_struct *holder = (void *)(owner & ~RWSEM_FLAGS);
    __u64 own_registers = plain_address((void *)bpf_task_pt_regs(task));

    if (!holder || owner & RWSEM_READER_OWNED || BPF_CORE_READ(holder, flags) & PF_KTHREAD)
        return -1;
    struct pt_regs *regs = BPF_CORE_READ(holder, stack) + (own_registers - (__u64)BPF_CORE_READ(task, stack));
    __u64 call = BPF_CORE_READ(regs, REG_CALL_NUMBER);
    return call < SYSTEM_CALL_LIMIT ? call : -1;
}

SEC("tp_btf/contention_begin")
int timing_lock_begin(__u64 *arguments)
{
    struct thread *thread = thread_at_mapping_lock(arguments);

    if (thread) {
        wait_begin(&thread->fault, RECORD_WAIT_MAPPING_LOCK, false);
        __s16 call = lock_holders_call();
        if (call >= 0)
            thread->fault.lock_holder = call;
    }
    return 0;
}

SEC("tp_btf/contention_end")
int timing_lock_end(__u64 *arguments)
{
    struct thread *thread = thread_at_mapping_lock(arguments);

    if (thread)
        wait_end(&thread->fault, RECORD_WAIT_MAPPING_LOCK);
    return 0;
}

/* A program on a tracepoint that a kernel may lack, which runs `action` on a faulting `thread`. */
#define WHILE_FAULTING(tracepoint, action) \
    SEC("tp_btf/" #tracepoint) \
    int timing_##tracepoint(void *context __attribute__((unused))) \
    { \
        struct thread *thread = thread_in_fault(bpf_get_current_task_btf()); \
        if (thread) \
            action; \
        return 0; \
    }

static __always_inline void cgroup_reclaim_begins(struct thread *thread)
{
    wait_begin(&thread->fault, RECORD_WAIT_RECLAIM, false);
    if (thread->memory_limit_pages != memory_limit_of(bpf_get_current_task()))
        thread->announced = false;
}

static __always_inline void writeback_holds_up(struct fault_state *fault)
{
    start_waiting(fault);
    fault->throttled = true;
}

WHILE_FAULTING(mm_vmscan_direct_reclaim_begin, wait_begin(&thread->fault, RECORD_WAIT_RECLAIM, false))
WHILE_FAULTING(mm_vmscan_direct_reclaim_end, wait_end(&thread->fault, RECORD_WAIT_RECLAIM))
WHILE_FAULTING(mm_vmscan_memcg_reclaim_begin, cgroup_reclaim_begins(thread))
WHILE_FAULTING(mm_vmscan_memcg_reclaim_end, wait_end(&thread->fault, RECORD_WAIT_RECLAIM))
WHILE_FAULTING(mm_compaction_begin, wait_begin(&thread->fault, RECORD_WAIT_COMPACTION, false))
WHILE_FAULTING(mm_compaction_end, wait_end(&thread->fault, RECORD_WAIT_COMPACTION))
WHILE_FAULTING(balance_dirty_pages, writeback_holds_up(&thread->fault))
WHILE_FAULTING(folio_wait_writeback, writeback_holds_up(&thread->fault))
