/*
 * A site is rare for its first few faults on a CPU, across all runs of a program, and slowly becomes so
 * again. Random samples would miss it, so its faults get their detail from an allowance of their own.
 */
#pragma once

#include "known_mappings.h"
#include "sampling.h"

#define SITE_WAYS 4
#define RARE_FAULTS 32
#define RARE_INTERVAL_MS 1000 /* a site that faults more often uses its RARE_FAULTS up */

struct site {
    __u32 tag;
    __u32 busy_until_ms; /* each fault adds RARE_INTERVAL_MS */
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

static __always_inline __u32 site_busy_ms(const struct site *site, __u32 now_ms)
{
    __u32 busy_ms = site->busy_until_ms - now_ms;

    return busy_ms <= 2 * RARE_FAULTS * RARE_INTERVAL_MS ? busy_ms : 0;
}

/* Counts a fault at a site. A new site takes the place of the rarest. */
__noinline int site_count_is_low(struct site_bucket *bucket, __u32 tag, __u32 now_ms)
{
    if (!bucket)
        return false;
    struct site *site = &bucket->sites[0];
    for (int i = 1; i < SITE_WAYS && site->tag != tag; i++)
        if (bucket->sites[i].tag == tag ||
            site_busy_ms(&bucket->sites[i], now_ms) < site_busy_ms(site, now_ms))
            site = &bucket->sites[i];

    __u32 busy_ms = site->tag == tag ? site_busy_ms(site, now_ms) : 0;
    /* A busy site stays well past the limit, or its samples would favour the first fault of a burst. */
    *site =
        (struct site){tag, now_ms + MIN(busy_ms + RARE_INTERVAL_MS, (RARE_FAULTS + 8) * RARE_INTERVAL_MS)};
    return busy_ms < RARE_FAULTS * RARE_INTERVAL_MS;
}

/* Programs and users are kept apart, because a sample describes only its own program's faults. */
__noinline int fault_site_is_rare(struct thread *thread, __u64 now)
{
    const struct shared_state *state = shared_state();
    const struct cpu_sampling *cpu = cpu_sampling();

    if (!thread || !state || !cpu || steps_over(cpu->spent_on_rare_sites, allowance_for(state, SAMPLE_CALL)))
        return false;
    const struct fault_state *fault = &thread->fault;
    __u64 hash = (site_of_code(&thread->known, fault->ip) ?: fault->ip) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ thread->name[0] ^ (__u64)fault->error_code << 56) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ thread->owner_stamp) * GOLDEN_RATIO;

    __u32 key = bpf_get_smp_processor_id() * SITE_BUCKETS + (hash >> 32) % SITE_BUCKETS;
    return site_count_is_low(bpf_map_lookup_elem(&site_buckets, &key), hash >> 24, now / 1000000);
}

__noinline int charge_rare_sample(const struct thread *thread, __u64 measured_ns)
{
    const struct shared_state *state = shared_state();
    struct cpu_sampling *cpu = cpu_sampling();

    if (thread && state && cpu)
        spend(&cpu->spent_on_rare_sites, price_of_sample(thread, state, measured_ns),
              allowance_for(state, SAMPLE_CALL));
    return 0;
}
