/*
 * System calls that change mappings or give pages back, and faults that the kernel took inside any call.
 * Every release and every untraced fault is sent. A call's stack is sampled, and a call that only maps is not
 * worth sending without one: its mapping is described when it takes a fault.
 */
#pragma once

#include "accounts.h"
#include "hotspot.h"
#include "memory_counts.h"
#include "python.h"

#include <linux/mman.h>

#define IS_ERROR(result) ((__u64)(result) >= (__u64)-4095)

struct call {
    __u64 kind;           /* enum record_call */
    __u64 start, end;     /* as in struct call_record */
    __u64 changed[2][2];  /* ranges to describe */
    bool changed_unknown; /* anything may have changed */
    bool has_pages;
    bool only_clears;
    bool is_optional;      /* it need not be sent without its stack */
    __u8 effect;           /* enum call_effect */
    __u16 number_plus_one; /* the record's flags; 0 if it is not known */
};

static __always_inline bool discards_pages(int advice)
{
    return advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_FREE ||
           advice == MADV_REMOVE || advice == MADV_PAGEOUT;
}

static __always_inline __u8 effect_of_advice(int advice)
{
    if (advice == MADV_FREE || advice == MADV_PAGEOUT)
        return EFFECT_DEFERS;
    return discards_pages(advice) || advice == MADV_POPULATE_WRITE ? EFFECT_NONE : EFFECT_ONLY_READS;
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
        call->effect = EFFECT_MOVES;
        call->start = call->changed[1][0] = start;
        call->end = MIN(old_end, start + PAGE_UP(regs->REG_ARGUMENT_3));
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
        call->is_optional = !(regs->REG_ARGUMENT_3 & PROT_EXEC); /* Such code may run without a fault. */
    } else if (IS_ERROR(result)) {
        return 0;
    } else if (number == __NR_mmap) {
        *call = (struct call){CALL_MMAP, .changed = {{result, result + PAGE_UP(regs->REG_ARGUMENT_2)}}};
        call->start = start;
        call->end = regs->REG_ARGUMENT_4 & MAP_FIXED ? end : start;
        /* The loader, which passes MAP_DENYWRITE, maps only over its own first mapping of a library. */
        call->is_optional = !(regs->REG_ARGUMENT_4 & (MAP_POPULATE | MAP_LOCKED)) &&
                            (regs->REG_ARGUMENT_4 & (MAP_FIXED | MAP_DENYWRITE)) != MAP_FIXED;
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
        *call =
            (struct call){discards_pages((int)regs->REG_ARGUMENT_3) ? CALL_MADVISE : CALL_OTHER,
                          .start = start, .end = end, .effect = effect_of_advice((int)regs->REG_ARGUMENT_3)};
        call->changed[0][0] = start; /* Code that it fills in will run without a fault. */
        call->changed[0][1] = call->kind == CALL_OTHER ? end : start;
    } else if (number == __NR_mlock || number == __NR_mlock2) {
        *call = (struct call){CALL_OTHER, start, end, .changed = {{start & ~(PAGE_SIZE - 1), end}}};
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

/* Sends the record, whose stack is left out if it has none, with the thread's untraced faults. */
static __always_inline bool send_call_record(struct thread *thread, struct call_record *record, __u64 size)
{
    struct ring ring;

    record->untraced_minor = thread->accounts.untraced_minor;
    record->untraced_major = thread->accounts.untraced_major;
    if (!ring_open(&ring) || !ring_send(&ring, record, size))
        return false;
    thread->accounts.untraced_minor -= record->untraced_minor;
    thread->accounts.untraced_major -= record->untraced_major;
    return true;
}

__noinline int send_untraced_faults(struct thread *thread, __u32 number_plus_one, __u64 now)
{
    __u64 words[offsetof(struct call_record, stack) / sizeof(__u64)] = {};
    struct call_record *record = (void *)words;

    record->head = (struct record){RECORD_CALL, CALL_OTHER, number_plus_one, bpf_get_current_pid_tgid(), now};
    return thread && send_call_record(thread, record, sizeof(words));
}

/*
 * Whether the daemon need only forget what was in the range. Under the lock that it held, munmap's result is
 * certain without a look. What mmap put there instead can wait for its first fault.
 */
static __always_inline bool only_clears(const struct call *call, bool wants_origin)
{
    return call->kind == CALL_MUNMAP ? settings.from_locks
                                     : call->kind == CALL_MMAP && call->start < call->end && !wants_origin;
}

/* `slot` is SLOT_FAULT with interrupts off, and else SLOT_CALL. */
static __always_inline bool send_call(struct thread *thread, const struct call *call, __u64 now, __u32 slot,
                                      bool with_stack)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_of(slot);

    if (!scratch)
        return false;
    struct call_record *record = &scratch->call;
    record->head = (struct record){RECORD_CALL, call->kind, call->number_plus_one, task->pid, now};
    record->start = call->start;
    record->end = call->end;
    record->duration = thread->call.started ? now - thread->call.started : 0;
    record->clears = call->only_clears;
    record->effect = call->effect;
    record->counts = memory_counts_of(task->mm);
    if (!settings.stacks || !with_stack || !stack_slot_take(slot))
        return send_call_record(thread, record, offsetof(struct call_record, stack));
    send_user_stack(&record->stack, thread, now, slot);
    add_python_frames(&record->stack, thread, now, slot);
    describe_java_stack(&record->stack, task, now, slot);
    bool sent = send_call_record(thread, record, sizeof(*record));
    stack_slot_give_back(slot);
    return sent;
}

static __always_inline void charge_call(struct thread *thread, bool was_sampled, __u64 started)
{
    struct cpu_counters *cpu = cpu_counters();
    __u64 cost = MAX((__s64)(record_clock() - started), 0);

    if (cpu)
        *(was_sampled ? &cpu->costs.calls_ns : &cpu->costs.counting_ns) += cost;
    if (was_sampled && is_sampling())
        charge_sample(thread, SAMPLE_CALL, cost);
}

__noinline int describe_changes(const struct thread *thread, const struct call *call, __u64 now)
{
    for (int i = 0; thread && call && i < 2; i++) {
        __u16 kind = call->has_pages ? CALL_MREMAP : call->kind;
        struct scan scan = {call->changed[i][0], call->changed[i][1],    now,
                            thread->visible_pid, i ? CALL_MUNMAP : kind, SLOT_CALL};

        if (scan.from < scan.end && !scan_range(&scan))
            return false;
    }
    return true;
}

/* Allocators map more than they need, and trim it at once. No page was there, and the daemon never knew of
 * it. */
static __always_inline bool unmaps_unused(const struct thread *thread, const struct call *call,
                                          struct task_struct *task)
{
    return call->kind == CALL_MUNMAP && call->start >= thread->call.unsent_start &&
           call->end <= thread->call.unsent_end &&
           task->min_flt + task->maj_flt == thread->call.unsent_at_faults && task->signal->live.counter == 1;
}

/* Samples give way before counts must. */
static __always_inline bool is_short_of_room(void)
{
    struct ring ring;

    return is_sampling() && ring_open(&ring) && !ring_has_room_for_detail(&ring, settings.ring_size / 4);
}

/* The thread's accounts must be settled. */
static __always_inline int report_call(struct thread *thread, struct call *call)
{
    struct task_struct *task = bpf_get_current_task_btf();

    bool has_untraced = has_untraced_faults(thread);
    /* Faults describe any other change. */
    if ((call->changed_unknown && thread->known.code_pages != task->mm->exec_vm + 1) ||
        (has_untraced && call->number_plus_one == __NR_mlockall + 1))
        process_missed_change(task);
    if (!has_untraced && (call->kind == CALL_OTHER || unmaps_unused(thread, call, task)))
        return 0;
    bool is_sampled = samples_call(thread, call->start) && !is_short_of_room();
    bool is_unsent = !is_sampled && call->is_optional && !has_untraced;
    if (call->kind != CALL_MUNMAP) {
        thread->call.unsent_start = call->changed[0][0];
        thread->call.unsent_end =
            is_unsent && call->kind == CALL_MMAP && call->start == call->end ? call->changed[0][1] : 0;
        thread->call.unsent_at_faults = task->min_flt + task->maj_flt;
    }
    if (is_unsent)
        return 0;

    __u64 now = record_clock(); /* Before reading, so that the latest account of a range is the truest. */
    thread->new_stack_bytes = 0;
    call->only_clears = only_clears(call, is_sampled || has_untraced);
    bool told = (thread_is_current(thread, task) || thread_catch_up(thread, now, SLOT_CALL)) &&
                send_call(thread, call, now, SLOT_CALL,
                          is_sampled && (call->kind != CALL_MPROTECT || has_untraced)) &&
                (call->only_clears || describe_changes(thread, call, now));
    if (!told && call->kind == CALL_MPROTECT && !call->is_optional)
        process_missed_change(task);
    charge_call(thread, is_sampled, now);
    return 0;
}
