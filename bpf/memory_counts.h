/* Reads the kernel's own counts of a process's pages, which the daemon holds its ledgers against. */
#pragma once

#include "reads.h"

#define MM_ANONPAGES 1
#define MM_SWAPENTS 2

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct percpu_counter {
    __s64 count;
};
struct mm_struct___6_2 {
    struct percpu_counter rss_stat[4];
};
struct mm_rss_stat {
    atomic_long_t count[4];
};
struct mm_struct___6_1 {
    struct mm_rss_stat rss_stat;
};
#pragma clang attribute pop

/* These leave out what each CPU or thread has not added yet, so a small one can be below 0. */
static __always_inline struct memory_counts memory_counts_of(void *mm)
{
    struct mm_struct___6_1 *old = mm;
    struct mm_struct___6_2 *new = mm;
    __s64 anonymous = 0, swapped = 0;

    if (bpf_core_field_exists(old->rss_stat.count)) {
        anonymous = BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter);
        swapped = BPF_CORE_READ(old, rss_stat.count[MM_SWAPENTS].counter);
    } else if (bpf_core_field_exists(new->rss_stat[MM_ANONPAGES].count)) {
        anonymous = BPF_CORE_READ(new, rss_stat[MM_ANONPAGES].count);
        swapped = BPF_CORE_READ(new, rss_stat[MM_SWAPENTS].count);
    }
    return (struct memory_counts){MAX(anonymous, 0), MAX(swapped, 0)};
}

/* Fills in the counts and the flags. Before Linux 6.16 the exit hook comes after the memory has gone. */
static __always_inline void describe_last_memory(struct exit_record *record, struct task_struct *task)
{
    struct mm_struct *mm = BPF_CORE_READ(task, mm);

    record->head.flags = (task->signal->oom_mm ? EXIT_OUT_OF_MEMORY : 0) | (mm ? 0 : EXIT_WITHOUT_MEMORY);
    record->counts = mm ? memory_counts_of(mm) : (struct memory_counts){task->signal->maxrss, 0};
}
