/* System calls that change mappings or give pages back, and faults that the kernel took inside any call. */
#pragma once

#include "mappings.h"
#include "stacks.h"
#include "timing.h"

#include <linux/mman.h>

#define IS_ERROR(result) ((__u64)(result) >= (__u64)-4095)

struct call {
    __u64 kind;           /* enum record_call */
    __u64 start, end;     /* as in struct call_record */
    __u64 changed[2][2];  /* ranges to describe */
    bool changed_unknown; /* anything may have changed */
    bool has_pages;
    __u16 number_plus_one; /* the record's flags; 0 if it is not known */
};

static __always_inline bool discards_pages(int advice)
{
    return advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_FREE ||
           advice == MADV_REMOVE || advice == MADV_PAGEOUT;
}

static __always_inline void decode_mremap(struct call *call, struct pt_regs *regs, __u64 result)
{
    __u64 start = untagged(regs->REG_ARGUMENT_1), old_end = start + PAGE_UP(regs->REG_ARGUMENT_2);

    call->kind = CALL_MREMAP;
    call->changed[0][0] = result;
    call->changed[0][1] = result + PAGE_UP(regs->REG_ARGUMENT_3);
    if (result == start) {
        call->start = call->changed[1][0] = MIN(call->changed[0][1], old_end);
        call->end = call->changed[1][1] = old_end;
    } else {
        call->changed[1][0] = start;
        call->changed[1][1] = old_end;
    }
}

__noinline int decode_call(struct call *call, __u64 number, __u64 result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 start = untagged(regs->REG_ARGUMENT_1), end = start + PAGE_UP(regs->REG_ARGUMENT_2);

    if (!call)
        return 0;
    if (number == __NR_mprotect || number == __NR_pkey_mprotect) { /* It can fail halfway. */
        *call =
            (struct call){CALL_MPROTECT, .changed = {{start & ~(PAGE_SIZE - 1), MIN(end, ADDRESS_LIMIT)}}};
    } else if (IS_ERROR(result)) {
        return 0;
    } else if (number == __NR_mmap) {
        *call = (struct call){CALL_MMAP, .changed = {{result, result + PAGE_UP(regs->REG_ARGUMENT_2)}}};
        call->start = start;
        call->end = regs->REG_ARGUMENT_4 & MAP_FIXED ? end : start;
        if (regs->REG_ARGUMENT_4 & MAP_HUGETLB) /* The length was rounded up. */
            call->changed[0][1] =
                (call->changed[0][1] + (1 << HUGE_PAGE_SHIFT) - 1) >> HUGE_PAGE_SHIFT << HUGE_PAGE_SHIFT;
    } else if (number == __NR_munmap) {
        *call = (struct call){CALL_MUNMAP, start, end, .changed = {{start, end}}};
    } else if (number == __NR_mremap) {
        decode_mremap(call, regs, result);
    } else if (number == __NR_brk) {
        *call = (struct call){CALL_BRK, .start = task->mm->start_brk, .end = PAGE_UP(result)};
    } else if (number == __NR_madvise) {
        *call = (struct call){discards_pages((int)regs->REG_ARGUMENT_3) ? CALL_MADVISE : CALL_OTHER,
                              .start = start, .end = end};
    } else if (number == __NR_mlock || number == __NR_mlock2) {
        *call = (struct call){CALL_OTHER, .start = start, .end = end};
    } else {
        call->changed_unknown = number != __NR_msync && number != __NR_mincore && number != __NR_shmget;
    }
    return 0;
}

static __always_inline __u16 number_plus_one(const struct pt_regs *regs)
{
    __u64 number = call_number(regs);

    return is_32_bit(regs) || number >= SYSTEM_CALL_LIMIT ? 0 : number + 1;
}

static __always_inline bool has_untraced_faults(const struct thread *thread, struct task_struct *task)
{
    return settings.timing &&
           (task->min_flt != thread->minor_faults || task->maj_flt != thread->major_faults);
}

__noinline int send_call(struct thread *thread, const struct call *call, __u64 now, __u32 slot)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_of(slot);
    struct ring ring;

    if (!thread || !call || !scratch || !ring_open(&ring))
        return false;
    struct call_record *record = &scratch->call;
    *record = (struct call_record){
        .head = {RECORD_CALL, call->kind, call->number_plus_one, task->pid, now},
        .start = call->start,
        .end = call->end,
        .duration = thread->call.started ? now - thread->call.started : 0,
    };
    if (settings.timing) {
        record->untraced_minor = MAX((__s64)(task->min_flt - thread->minor_faults), 0);
        record->untraced_major = MAX((__s64)(task->maj_flt - thread->major_faults), 0);
    }
    if (settings.stacks && slot <= SLOT_CALL && now >= thread->budget.young_until &&
        (call->kind != CALL_MPROTECT || record->untraced_minor))
        send_user_stack(&record->stack, thread, task, (void *)bpf_task_pt_regs(task), now, slot);
    if (!ring_send(&ring, record, sizeof(*record)))
        return false;
    thread->minor_faults = task->min_flt;
    thread->major_faults = task->maj_flt;
    return true;
}

static __always_inline int report_call(struct thread *thread, const struct call *call)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 now = bpf_ktime_get_ns(); /* Before reading, so that the latest account of a range is the truest. */

    if (thread->fault.started)
        fault_abandon(thread, now);
    bool told = true;
    if (call->kind != CALL_OTHER || has_untraced_faults(thread, task)) {
        told = thread_is_current(thread, task) || thread_catch_up(thread, now, SLOT_CALL);
        told = told && send_call(thread, call, now, SLOT_CALL);
    }
    for (int i = 0; told && i < 2; i++) {
        struct scan scan = {call->changed[i][0],
                            call->changed[i][1],
                            now,
                            thread->visible_pid,
                            i                 ? CALL_MUNMAP
                            : call->has_pages ? CALL_MREMAP
                                              : call->kind,
                            SLOT_CALL};

        told = scan.from >= scan.end || scan_range(&scan);
    }
    if (call->changed_unknown || (!told && call->kind != CALL_OTHER && call->kind != CALL_MADVISE))
        process_missed_change(task);
    thread->call.started = 0;
    return 0;
}
