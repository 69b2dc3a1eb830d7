/*
 * Learns of calls from the mapping lock, so that the host's other system calls pay nothing. A call is
 * reported as it drops the lock, before it has a result: that is worked out from what happened in between.
 */
#pragma once

#include "calls.h"

#include <linux/mman.h>

#define TLB_LOCAL_MM_SHOOTDOWN 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct vm_unmapped_area_info {
    unsigned long length;
};
struct trace_event_raw_mmap_lock {
    __u32 __data_loc_memcg_path;
};
#pragma clang attribute pop

static __always_inline bool changes_memory(const struct pt_regs *regs)
{
    return is_32_bit(regs) ? concerns_memory_in_32_bits(call_number(regs))
                           : concerns_memory(call_number(regs));
}

static __always_inline bool may_release(const struct pt_regs *regs)
{
    __u64 number = call_number(regs);

    return number == __NR_mmap ? regs->REG_ARGUMENT_4 & MAP_FIXED : number != __NR_mprotect;
}

SEC("tp_btf/mmap_lock_acquire_returned")
int locks_acquired(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    bool writes = false, no_memory = false;

    if (bpf_core_field_exists(struct trace_event_raw_mmap_lock, __data_loc_memcg_path))
        writes = *(volatile __u64 *)&arguments[2] & 1;
    else
        writes = arguments[1] & 1;
    bool is_change =
        changes_memory(regs) && (writes || (!is_32_bit(regs) && call_number(regs) == __NR_madvise));

    count_hook_run();
    struct thread *thread = is_change ? thread_watched(task, &no_memory) : thread_known(task);
    if (!thread || (!is_change && fault_is_under_way(thread, task)))
        return 0;
    settle_accounts(thread, task, 0);
    thread->accounts.untraced_allowed = UNTRACED_ANY;
    /* A fork copies the page tables under this lock. */
    if (writes && may_fork(call_number(regs)) && arguments[0] == (__u64)task->mm)
        thread->call.fork_started = record_clock();
    if (is_change) {
        thread->call.holds_lock = true;
        thread->call.pages_before = task->mm->total_vm;
        /* Only a release's time is kept. */
        thread->call.started = settings.timing && may_release(regs) ? record_clock() : 0;
        thread->call.area_size = 0;
    }
    return 0;
}

/* The area was free, and can be larger than asked for, to leave room for aligning. */
SEC("tp_btf/vm_unmapped_area")
int locks_area_found(__u64 *arguments)
{
    struct thread *thread = thread_find(bpf_get_current_task_btf());

    count_hook_run();
    if (thread && !IS_ERROR(arguments[0])) {
        thread->call.area = arguments[0];
        thread->call.area_size = ((struct vm_unmapped_area_info *)arguments[1])->length;
    }
    return 0;
}

/* Where mmap or mremap put its mapping if it was told, or took the hint. */
static __always_inline __u64 given_address(const struct pt_regs *regs)
{
    bool moves = call_number(regs) == __NR_mremap && regs->REG_ARGUMENT_4 & (MREMAP_FIXED | MREMAP_DONTUNMAP);
    __u64 first = regs->REG_ARGUMENT_1, fifth = regs->REG_ARGUMENT_5;

    return untagged(moves ? fifth : first) & ~(PAGE_SIZE - 1);
}

/* What a call that changed the size of nothing has still done. */
static __always_inline bool may_replace(const struct pt_regs *regs)
{
    __u64 number = call_number(regs), flags = regs->REG_ARGUMENT_4;

    return number == __NR_mremap ? flags & MREMAP_FIXED : number == __NR_mmap && flags & MAP_FIXED;
}

__noinline int decode_locked_call(struct call *call, const struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 number = call_number(regs), result = 0;

    if (!call || !thread)
        return 0;
    bool maps = number == __NR_mmap || number == __NR_mremap;
    if (number == __NR_brk)
        result = task->mm->brk;
    else if (maps)
        result = thread->call.area_size ? thread->call.area : given_address(regs);
    /* Only the lock's holder changes the total, so it tells whether the call failed. */
    if ((maps || number == __NR_munmap) && task->mm->total_vm == thread->call.pages_before &&
        !may_replace(regs) && !(number == __NR_mremap && thread->call.area_size))
        return 0;
    decode_call(call, number, result);
    if (maps && thread->call.area_size)
        call->changed[0][1] = result + thread->call.area_size;
    call->changed_unknown |= maps && !result && !may_replace(regs); /* A driver has chosen the place. */
    return 0;
}

/* The pages that mmap, mlock or madvise fill in afterwards, under the lock once more. */
static __always_inline void decode_populating(struct call *call, const struct thread *thread,
                                              const struct pt_regs *regs)
{
    __u64 number = call_number(regs);

    if (number != __NR_mmap && number != __NR_mlock && number != __NR_mlock2)
        return;
    call->start = number == __NR_mmap && thread->call.area_size ? thread->call.area : given_address(regs);
    call->end = call->start + PAGE_UP(regs->REG_ARGUMENT_2);
    if (number == __NR_mmap && thread->call.area_size)
        call->end = call->start + thread->call.area_size;
    call->changed[0][0] = call->start;
    call->changed[0][1] = call->end;
}

/* A large madvise flushes several times. With no fault or sleep in between, a second call adds nothing. */
static __always_inline bool is_repeated_release(struct thread *thread, struct task_struct *task,
                                                const struct call *call)
{
    __u64 stamp = (call->start * GOLDEN_RATIO + call->end) * GOLDEN_RATIO + task->min_flt + task->nvcsw;
    bool repeated = thread->call.release_stamp == stamp;

    thread->call.release_stamp = stamp;
    return repeated;
}

/* Every fault that the kernel takes on a process's behalf is also taken under this lock. */
SEC("tp_btf/mmap_lock_released")
int locks_released(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_known(task);

    count_hook_run();
    if (!thread || (!thread->call.holds_lock && fault_is_under_way(thread, task)))
        return 0;
    thread->accounts.untraced_allowed = UNTRACED_ANY;
    settle_accounts(thread, task, 0);
    thread->accounts.untraced_allowed = UNTRACED_ONE;
    if (!thread->call.holds_lock && !has_untraced_faults(thread))
        return 0;

    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    bool held = thread->call.holds_lock && changes_memory(regs), no_memory = false;
    struct call call = {.changed_unknown = held && is_32_bit(regs)};
    thread->call.holds_lock = false;
    if (!held && (is_in_exec(task) || task->flags & PF_EXITING || !thread_watched(task, &no_memory)))
        return 0;
    if (held && !is_32_bit(regs))
        decode_locked_call(&call, thread);
    else if (!is_32_bit(regs))
        decode_populating(&call, thread, regs);
    if (settings.madvise_skips_lock && call.kind == CALL_MADVISE && is_repeated_release(thread, task, &call))
        return 0;
    call.number_plus_one = number_plus_one(regs);
    report_call(thread, &call);
    thread->call.started = 0;
    return 0;
}

/* Newer kernels discard pages without the lock, but not without flushing them. Interrupts are off here. */
SEC("tp_btf/tlb_flush")
int locks_flushed(__u64 *arguments)
{
    count_hook_run();
    if ((__u32)arguments[0] != TLB_LOCAL_MM_SHOOTDOWN)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    if (call_number(regs) != __NR_madvise || is_32_bit(regs) || !discards_pages((int)regs->REG_ARGUMENT_3))
        return 0;

    struct thread *thread = thread_known(task);
    __u64 start = untagged(regs->REG_ARGUMENT_1);
    struct call call = {CALL_MADVISE, start, start + PAGE_UP(regs->REG_ARGUMENT_2),
                        .effect = effect_of_advice((int)regs->REG_ARGUMENT_3),
                        .number_plus_one = __NR_madvise + 1};
    struct fault_ring ring;
    if (!thread || thread->call.holds_lock || !fault_ring_open(&ring) ||
        is_repeated_release(thread, task, &call))
        return 0;
    __u64 now = fault_ring_clock(&ring);
    bool is_sampled = samples_call(thread, now);
    settle_accounts(thread, task, now);
    thread->call.started = 0;
    if (thread_is_announced(thread, task) || thread_announce(thread, now, SLOT_FAULT))
        send_call(thread, &call, now, SLOT_FAULT, is_sampled);
    charge_call(thread, is_sampled, now);
    return 0;
}
