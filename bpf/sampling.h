/*
 * Decides which faults and calls get their detail. The daemon raises `allowance_ns` as fast as the budget
 * allows. Each thread and each CPU has a mark, `spent`, that a sample's cost moves ahead of the allowance.
 * While either mark is less than a burst ahead, everything is sampled. Beyond that, each further step halves
 * the chance. So a storm settles at the rate that it can afford, and a quiet thread beside it keeps its
 * detail.
 */
#pragma once

#include "thread_state.h"

#define BURST_NS 3000000000ULL
#define STEP_SHIFT 26
#define LONGEST_ODDS 14
#define CROWDED_STEPS 12
#define MOST_STEPS 32
#define MINOR_SHARE_SHIFT 2 /* calls, rare sites and growth each get a quarter of what faults get */
/* At the longest, since the end hook costs the same however few faults use it. */
#define ODDS_WHILE_TIMING 7
/* A sample that took longer was preempted, or its virtual CPU was. That is no reason to take fewer. */
#define LONGEST_SAMPLE_NS 100000

/*
 * Beyond the measured time: a sample's end, and the daemon's work. That follows how much of the stack is new,
 * for its frames must be unwound and stored. The daemon corrects any error through the allowance.
 */
#define SAMPLE_COST_NS(measured, new_bytes) \
    (MIN(measured, LONGEST_SAMPLE_NS) + 600 + ((new_bytes) ? 2000 + 4 * (new_bytes) : 0))

struct cpu_sampling {
    __u64 spent[SAMPLE_KINDS];        /* on samples at the CPU's own odds */
    __u64 spent_in_all[SAMPLE_KINDS]; /* and on those that a thread or a window had a better chance for */
    __u64 spent_on_rare_sites;
    __u64 spent_on_growth;
    __u64 draws; /* counted from a random start */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_sampling);
} cpu_samplings SEC(".maps");

static __always_inline struct cpu_sampling *cpu_sampling(void)
{
    __u32 only = 0;

    return bpf_map_lookup_elem(&cpu_samplings, &only);
}

static __always_inline __u64 allowance_for(const struct shared_state *state, enum sample_kind kind)
{
    return kind == SAMPLE_FAULT ? state->allowance_ns : state->allowance_ns >> MINOR_SHARE_SHIFT;
}

static __always_inline __u64 steps_over(__u64 spent, __u64 allowance)
{
    return spent > allowance + BURST_NS ? (spent - allowance - BURST_NS) >> STEP_SHIFT : 0;
}

/* The chance of a sample is one in 2 to this power. */
static __always_inline __u64 sampling_odds(const struct thread *thread, const struct cpu_sampling *cpu,
                                           const struct shared_state *state, enum sample_kind kind)
{
    __u64 own = thread->spent[kind], allowance = allowance_for(state, kind);
    __u64 steps = steps_over(MIN(own, cpu->spent[kind]), allowance);

    bool is_in_window = kind == SAMPLE_FAULT && state->is_timing &&
                        steps_over(MIN(own, cpu->spent_in_all[kind]), allowance) < MOST_STEPS - 1;
    __u64 odds = MIN(steps, is_in_window ? ODDS_WHILE_TIMING : LONGEST_ODDS);

    return kind == SAMPLE_FAULT && thread->growth_odds ? MIN(odds, thread->growth_odds) : odds;
}

/*
 * Takes one of each 2^odds draws in a row, so that a long stretch of one stack gets its share of samples. Its
 * place among them is random, or code with a period would be met at the same few points.
 */
static __always_inline bool draw_sample(struct cpu_sampling *cpu, __u64 odds, __u64 now)
{
    __u64 draw = cpu->draws = (cpu->draws ?: now) + 1, bits = ((draw >> odds) * 16 + odds) * GOLDEN_RATIO;

    bits = (bits ^ bits >> 32) * GOLDEN_RATIO;
    bits = (bits ^ bits >> 29) * GOLDEN_RATIO;
    return !((draw ^ bits >> 32) & ((1ULL << odds) - 1));
}

static __always_inline void spend(__u64 *spent, __u64 price, __u64 allowance)
{
    __u64 after = MAX(*spent, allowance) + price,
          most = allowance + BURST_NS + ((__u64)MOST_STEPS << STEP_SHIFT);

    *spent = MIN(after, most);
}

static __always_inline __u64 price_of_sample(const struct thread *thread, const struct shared_state *state,
                                             __u64 measured_ns)
{
    return SAMPLE_COST_NS(measured_ns, thread->new_stack_bytes) * state->cost_factor;
}

/* Where many threads, each within its own allowance, overspend a CPU's together, each pays more. */
__noinline int charge_sample(struct thread *thread, __u64 kind, __u64 measured_ns)
{
    const struct shared_state *state = shared_state();
    struct cpu_sampling *cpu = cpu_sampling();

    if (!thread || !state || !cpu || kind >= SAMPLE_KINDS)
        return 0;
    __u64 price = price_of_sample(thread, state, measured_ns), allowance = allowance_for(state, kind);
    /* Otherwise new processes' first faults would leave only a few samples to stand for the rest. */
    if (sampling_odds(thread, cpu, state, kind) >= MIN(steps_over(cpu->spent[kind], allowance), LONGEST_ODDS))
        spend(&cpu->spent[kind], price, allowance);
    spend(&cpu->spent_in_all[kind], price, allowance);
    __u64 steps = steps_over(cpu->spent_in_all[kind], allowance);
    price *= MAX(steps, CROWDED_STEPS) - CROWDED_STEPS + 1;
    spend(&thread->spent[kind], price, allowance);
    return 0;
}

static __always_inline bool samples_call(const struct thread *thread, __u64 now)
{
    const struct shared_state *state = shared_state();
    struct cpu_sampling *cpu = cpu_sampling();

    return !is_sampling() || !state || !cpu ||
           draw_sample(cpu, sampling_odds(thread, cpu, state, SAMPLE_CALL), now);
}

/*
 * A child takes half of what is left of its parent's burst, so that forking makes none. One that gets next to
 * nothing would not live to find a rate of its own, and starts at its CPU's.
 */
static __always_inline void share_burst(struct thread *parent, struct thread *child)
{
    const struct shared_state *state = shared_state();
    const struct cpu_sampling *cpu = cpu_sampling();

    for (int kind = 0; state && cpu && is_sampling() && kind < SAMPLE_KINDS; kind++) {
        __u64 allowance = allowance_for(state, kind), limit = allowance + BURST_NS,
              spent = parent->spent[kind];

        if (spent < limit)
            spent = limit - (limit - MAX(spent, allowance)) / 2;
        parent->spent[kind] = spent;
        child->spent[kind] =
            spent > limit - BURST_NS / 64 ? limit + ((__u64)MOST_STEPS << STEP_SHIFT) : spent;
    }
}
