/*
 * Holds our count of each thread's faults against the kernel's own. The kernel's is higher by the untraced
 * faults, which it takes for the thread inside a system call. Any other difference is faults that our hook
 * missed, and they are counted as lost. This is also how a fault ends while the end hook is off.
 */
#pragma once

#include "fault_ends.h"

/* Workers and core dumps take untraced faults outside any system call. */
#define TAKES_UNTRACED_FAULTS (PF_IO_WORKER | PF_USER_WORKER | PF_DUMPCORE)

static __always_inline void account_for_extra(struct fault_accounts *accounts, struct task_struct *task,
                                              __u64 minor, __u64 major)
{
    struct cpu_counters *cpu = cpu_counters();

    if (accounts->untraced_allowed == UNTRACED_ANY || task->flags & TAKES_UNTRACED_FAULTS ||
        (accounts->untraced_allowed == UNTRACED_ONE && minor + major == 1)) {
        accounts->untraced_minor += minor;
        accounts->untraced_major += major;
    } else if (accounts->is_audited && cpu && !is_outside_cgroup()) {
        __sync_fetch_and_add(&cpu->lost[RECORD_LOSS_FAULTS], minor + major);
        __sync_fetch_and_add(&cpu->unseen_faults, minor + major);
    }
}

__noinline int settle_differences(struct thread *thread, __u64 now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct shared_state *state = shared_state();

    if (!thread || !state)
        return 0;
    struct fault_accounts *accounts = &thread->accounts;
    __u64 minor = task->min_flt - accounts->minor, major = task->maj_flt - accounts->major;

    if (thread->fault.progress != FAULT_NONE) {
        __u32 outcome = minor ? OUTCOME_MINOR : major ? OUTCOME_MAJOR : OUTCOME_UNFINISHED;

        minor -= outcome == OUTCOME_MINOR;
        major -= outcome == OUTCOME_MAJOR;
        if (thread->fault.progress == FAULT_DETAILED ||
            (thread->fault.progress == FAULT_IN_RUN && outcome != OUTCOME_MINOR))
            end_fault_late(thread, outcome, now ?: record_clock());
        thread->fault.progress = FAULT_NONE;
    }
    if (minor + major)
        account_for_extra(accounts, task, minor, major);
    accounts->minor = task->min_flt;
    accounts->major = task->maj_flt;
    accounts->is_audited = state->is_counting;
    return 0;
}

/* Call when no fault of the current thread is under way. `now` may be 0 if the caller has not read the clock.
 */
static __always_inline void settle_accounts(struct thread *thread, struct task_struct *task, __u64 now)
{
    struct fault_accounts *accounts = &thread->accounts;
    __u8 progress = thread->fault.progress;

    if (!settings.timing)
        return;
    /* If this program is preempted, the one on the context switch must not settle the same faults. */
    accounts->is_being_updated = true;
    KEEP_ORDER();
    if (progress <= FAULT_IN_RUN && task->min_flt == accounts->minor + progress &&
        task->maj_flt == accounts->major && accounts->is_audited) {
        accounts->minor = task->min_flt;
        thread->fault.progress = FAULT_NONE;
    } else {
        settle_differences(thread, now);
    }
    KEEP_ORDER();
    accounts->is_being_updated = false;
}

_Static_assert(FAULT_NONE == 0 && FAULT_IN_RUN == 1, "a fault in a run adds one to the kernel's count");

static __always_inline bool has_untraced_faults(const struct thread *thread)
{
    return settings.timing && (thread->accounts.untraced_minor || thread->accounts.untraced_major);
}
