/*
 * To tell who holds a process's memory takes a number of samples, however quickly that memory came. So a
 * large process is sampled evenly while it grows, from an allowance of its own with a long burst.
 */
#pragma once

#include "memory_counts.h"
#include "sampling.h"

#define GROWTH_BURST_NS 30000000000ULL
/* Samples get rarer than this as the process doubles, and where they are dear. */
#define SHORTEST_GROWTH_ODDS 4
#define SAMPLES_A_DOUBLING 8192
#define GROWTH_NS_A_FAULT 1024
/* Churn cannot be told from growth in advance, so each new page pays for several faults. */
#define FAULTS_A_NEW_PAGE 4
#define MOST_GROWTH_FAULTS 32768

/* Whether the process has grown enough to go on, now that a sample has stood for `faults`. */
static __always_inline bool is_growing(struct process_state *process, __u64 pages, __u64 faults)
{
    __u64 before = process->most_pages ?: pages; /* What it had at first, as after a fork, earns nothing. */

    process->most_pages = MAX(before, pages);
    __u64 earned = process->growth_faults + (process->most_pages - before) * FAULTS_A_NEW_PAGE;
    process->growth_faults = earned > faults ? MIN(earned - faults, MOST_GROWTH_FAULTS) : 0;
    return process->growth_faults;
}

static __always_inline __u8 odds_for_growth(__u64 pages, __u64 cost_ns)
{
    __u64 step = MAX(pages / SAMPLES_A_DOUBLING, cost_ns / GROWTH_NS_A_FAULT), odds = SHORTEST_GROWTH_ODDS;

    while (odds < LONGEST_ODDS && step >> (odds + 1))
        odds++;
    return odds;
}

/* Pays for a sample that was drawn at `odds`, and sets the longest odds for the thread's next. */
__noinline int charge_fault_sample(struct thread *thread, __u64 odds, __u64 measured_ns)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct shared_state *state = shared_state();
    struct cpu_sampling *cpu = cpu_sampling();

    if (!thread || !state || !cpu)
        return 0;
    __u64 allowance = allowance_for(state, SAMPLE_CALL);
    bool is_for_growth = odds && odds == thread->growth_odds;
    if (is_for_growth)
        cpu->spent_on_growth =
            MAX(cpu->spent_on_growth, allowance) + price_of_sample(thread, state, measured_ns);
    else
        charge_sample(thread, SAMPLE_FAULT, measured_ns);

    __u64 pages = memory_counts_of(task->mm).anonymous;
    struct thread *leader =
        pages > LARGE_PROCESS_BYTES >> PAGE_SHIFT ? thread_find(task->group_leader) : NULL;
    thread->growth_odds = 0;
    if (leader && is_growing(&leader->process, pages, is_for_growth ? 1ULL << (odds & 63) : 0) &&
        cpu->spent_on_growth < allowance + GROWTH_BURST_NS)
        thread->growth_odds = odds_for_growth(pages, SAMPLE_COST_NS(measured_ns, thread->new_stack_bytes));
    return 0;
}
