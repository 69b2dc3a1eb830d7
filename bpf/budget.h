/*
 * Decides which faults get their detail. Each thread and each CPU has a time, `paid_until`, by which the
 * budget will have paid for the detail that it has had. While either is less than CREDIT_NS ahead of the
 * clock, nothing is skipped. The further both are beyond that, the more faults pass between two samples.
 */
#pragma once

#include "lanes.h"
#include "threads.h"
#include "vma.h"

#define MILLISECOND 1000000ULL
#define CREDIT_NS (3000 * MILLISECOND)
#define RARE_CREDIT_NS (40000 * MILLISECOND)
#define MOST_DEBT_NS (8000 * MILLISECOND)
#define CROWDED_DEBT_NS (500 * MILLISECOND)
#define MOST_MEAN_SKIP 4096

/*
 * Beyond what is measured here: a sample's end, and the daemon's time. That follows how much of the stack is
 * new, for its frames must be unwound, stored, and copied at each fold.
 */
#define SAMPLE_COST_NS(measured, new_bytes) \
    (2 * (measured) + 500 + ((new_bytes) ? 10000 + 4 * (new_bytes) : 0))
#define YOUNG_NS (100 * MILLISECOND)

#define SITE_WAYS 4
#define RARE_FAULTS 128
#define RARE_INTERVAL_MS 250 /* a site that faults more often uses its RARE_FAULTS up */
#define HOT_NS (100 * MILLISECOND)

struct site {
    __u32 tag;
    __u32 paid_until_ms;
};

struct site_bucket {
    struct site sites[SITE_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SITE_BUCKETS); /* for each CPU */
    __type(key, __u32);
    __type(value, struct site_bucket);
} site_buckets SEC(".maps");

enum verdict {
    VERDICT_SKIP,
    VERDICT_SAMPLE,
    VERDICT_RARE,
};

static __always_inline __u64 debt_of(__u64 paid_until, __u64 now)
{
    return paid_until > now + CREDIT_NS ? paid_until - now - CREDIT_NS : 0;
}

__noinline int learn_code_range(struct code_range *range, __u64 ip)
{
    struct vm_area_struct *vma = vma_at(ip);

    if (!range)
        return 0;
    struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);
    range->start = BPF_CORE_READ(vma, vm_start);
    range->size = BPF_CORE_READ(vma, vm_end) - range->start;
    range->to_site =
        (bpf_get_current_pid_tgid() >> 32) * GOLDEN_RATIO; /* Generated code is its process's own. */
    if (inode)
        range->to_site =
            (BPF_CORE_READ(inode, i_ino) << 24 ^ BPF_CORE_READ(inode, i_sb, s_dev)) * GOLDEN_RATIO +
            (BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT) - range->start;
    return 0;
}

static __always_inline __u64 site_of_user_code(struct budget_state *budget, __u64 ip)
{
    for (int i = 0; i < KNOWN_CODE_RANGES; i++)
        if (ip - budget->code[i].start < budget->code[i].size)
            return ip + budget->code[i].to_site;
    for (int i = KNOWN_CODE_RANGES - 1; i > 0; i--)
        budget->code[i] = budget->code[i - 1];
    learn_code_range(&budget->code[0], ip);
    return ip + budget->code[0].to_site;
}

static __always_inline __u32 site_debt_ms(const struct site *site, __u32 now_ms)
{
    __u32 debt = site->paid_until_ms - now_ms;

    return debt <= 2 * RARE_FAULTS * RARE_INTERVAL_MS ? debt : 0;
}

/* Counts a fault at a site. A new site takes the place of the rarest. */
__noinline int site_count_is_low(struct site_bucket *bucket, __u32 tag, __u32 now_ms)
{
    if (!bucket)
        return false;
    struct site *site = &bucket->sites[0];
    for (int i = 1; i < SITE_WAYS && site->tag != tag; i++)
        if (bucket->sites[i].tag == tag ||
            site_debt_ms(&bucket->sites[i], now_ms) < site_debt_ms(site, now_ms))
            site = &bucket->sites[i];

    __u32 debt = site->tag == tag ? site_debt_ms(site, now_ms) : 0;
    /* A busy site stays well past the limit. Samples that came by the clock would favour a burst's first
     * fault. */
    *site = (struct site){tag, now_ms + MIN(debt + RARE_INTERVAL_MS, (RARE_FAULTS + 8) * RARE_INTERVAL_MS)};
    return debt < RARE_FAULTS * RARE_INTERVAL_MS;
}

/* Programs and users are kept apart, because the daemon lends a sample only to its like. */
__noinline int site_is_rare(struct thread *thread, __u64 ip, __u64 error_code, __u64 now)
{
    if (!thread)
        return false;
    struct budget_state *budget = &thread->budget;
    __u64 hash = ((__s64)ip < 0 ? ip : site_of_user_code(budget, ip)) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ thread->name[0] ^ error_code << 56) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ thread->owner_stamp) * GOLDEN_RATIO;

    __u32 key = bpf_get_smp_processor_id() * SITE_BUCKETS + (hash >> 32) % SITE_BUCKETS;
    if (site_count_is_low(bpf_map_lookup_elem(&site_buckets, &key), hash >> 24, now / MILLISECOND))
        return true;
    budget->hot_ip = ip ^ error_code << 56;
    budget->hot_until = now + HOT_NS;
    return false;
}

static __always_inline enum verdict budget_verdict(struct thread *thread, const struct lane *lane,
                                                   const struct fault_record *fault)
{
    struct budget_state *budget = &thread->budget;
    __u64 now = fault->head.time, error_code = fault->head.detail;

    if (!budget->skip || now >= budget->skip_until)
        return VERDICT_SAMPLE;
    budget->skip--;
    if ((budget->hot_ip == (fault->ip ^ error_code << 56) && now < budget->hot_until) ||
        lane->cpu->rare_paid_until > now + RARE_CREDIT_NS)
        return VERDICT_SKIP;
    return site_is_rare(thread, fault->ip, error_code, now) ? VERDICT_RARE : VERDICT_SKIP;
}

/* The gap to the next sample is random, so that code with a period is not always met at the same point. */
static __always_inline void plan_next_sample(struct budget_state *budget, const struct cpu_state *cpu,
                                             __u64 now)
{
    __u64 debt = MIN(debt_of(budget->paid_until, now), debt_of(cpu->paid_until, now));
    __u64 steps = debt / MILLISECOND, mean = MIN(steps + steps * steps / 64, MOST_MEAN_SKIP);

    budget->skip = mean ? bpf_get_prandom_u32() % (2 * mean + 1) : 0;
    budget->skip_until = now + debt;
}

static __always_inline void pay(__u64 *paid_until, __u64 price, __u64 now, __u64 credit)
{
    *paid_until = MIN(MAX(*paid_until, now) + price, now + credit + MOST_DEBT_NS);
}

/* Where many threads, each within its budget, overdraw a CPU's together, each pays more. */
__noinline int budget_charge(struct thread *thread, __u32 verdict, __u64 measured_ns, __u64 now)
{
    struct shared_state *state = shared_state();
    struct lane lane;

    if (!thread || !state || !lane_open(&lane))
        return 0;
    __u64 price = SAMPLE_COST_NS(measured_ns, thread->new_stack_bytes) * state->budget_factor;
    if (verdict == VERDICT_RARE) { /* They share half a budget of their own. */
        pay(&lane.cpu->rare_paid_until, 2 * price, now, RARE_CREDIT_NS);
        return 0;
    }
    pay(&lane.cpu->paid_until, price, now, CREDIT_NS);
    __u64 crowding = debt_of(lane.cpu->paid_until, now + CROWDED_DEBT_NS) / (64 * MILLISECOND);
    pay(&thread->budget.paid_until, price * (1 + crowding), now, CREDIT_NS);
    plan_next_sample(&thread->budget, lane.cpu, now);
    return 0;
}

/*
 * A child takes half of its parent's credit, so that forking makes none. One that gets next to nothing would
 * not live to learn a rate of its own, and starts at its CPU's.
 */
static __always_inline void budget_split(struct budget_state *parent, struct budget_state *child)
{
    struct shared_state *state = shared_state();
    struct lane lane;

    if (!state || !state->budget_factor || !lane_open(&lane))
        return;
    __u64 now = bpf_ktime_get_ns(), limit = now + CREDIT_NS;
    if (parent->paid_until < limit)
        parent->paid_until = limit - (limit - MAX(parent->paid_until, now)) / 2;
    *child = *parent;
    if (child->paid_until > limit - CREDIT_NS / 64) {
        child->paid_until = MAX(child->paid_until, lane.cpu->paid_until);
        child->young_until = debt_of(child->paid_until, now) ? now + YOUNG_NS : 0;
    }
    plan_next_sample(child, lane.cpu, now);
}
