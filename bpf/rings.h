/*
 * The state that the programs share with the daemon, and one BPF ring buffer for each CPU. A ring wakes the
 * daemon by its fill level, and never for a single record. Functions that send return false if it is full.
 */
#pragma once

#include "arch.h"
#include "reads.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1); /* the daemon sizes each per-CPU map */
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_RINGBUF);
            __uint(max_entries, LARGEST_PAGE_SIZE);
        });
} rings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_counters);
} cpus SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct shared_state);
} shared SEC(".maps");

struct ring {
    void *buffer;
    struct cpu_counters *cpu;
};

static __always_inline struct shared_state *shared_state(void)
{
    __u32 only = 0;

    return bpf_map_lookup_elem(&shared, &only);
}

static __always_inline struct cpu_counters *cpu_counters(void)
{
    __u32 cpu = bpf_get_smp_processor_id();

    return bpf_map_lookup_elem(&cpus, &cpu);
}

/* The time for a record. */
static __always_inline __u64 record_clock(void)
{
    const struct shared_state *state = shared_state();

    return bpf_ktime_get_ns() + (state ? state->clock_offset_ns : 0);
}

static __always_inline bool is_sampling(void)
{
    const struct shared_state *state = MAY_SAMPLE ? shared_state() : NULL;

    return state && state->cost_factor;
}

/* Entering a hook is most of its cost, and no program can time that. The daemon knows the price. */
static __always_inline void count_hook_run(void)
{
    struct cpu_counters *cpu = cpu_counters();

    if (cpu)
        cpu->costs.hook_runs++;
}

static __always_inline void count_time_since(__u64 start)
{
    struct cpu_counters *cpu = cpu_counters();

    if (cpu)
        cpu->costs.counting_ns += record_clock() - start;
}

static __always_inline bool ring_open(struct ring *ring)
{
    __u32 cpu = bpf_get_smp_processor_id();

    ring->buffer = bpf_map_lookup_elem(&rings, &cpu);
    if (!ring->buffer)
        return false;
    ring->cpu = bpf_map_lookup_elem(&cpus, &cpu);
    return ring->cpu != NULL;
}

static __always_inline __u64 ring_wakeup_flag(const struct ring *ring, __u64 size)
{
    ring->cpu->bytes_since_wakeup += size + BPF_RINGBUF_HDR_SZ;
    if (ring->cpu->bytes_since_wakeup < settings.ring_size / 8)
        return BPF_RB_NO_WAKEUP;
    ring->cpu->bytes_since_wakeup = 0;
    return BPF_RB_FORCE_WAKEUP;
}

#define ring_reserve(ring, type) ((type *)bpf_ringbuf_reserve((ring)->buffer, sizeof(type), 0))
#define ring_submit(ring, record) bpf_ringbuf_submit(record, ring_wakeup_flag(ring, sizeof(*(record))))

static __always_inline bool ring_send(const struct ring *ring, void *record, __u64 size)
{
    return bpf_ringbuf_output(ring->buffer, record, size, ring_wakeup_flag(ring, size)) == 0;
}

/* The last quarter of a ring is kept for counts. */
static __always_inline bool ring_has_room_for_detail(const struct ring *ring, __u64 size)
{
    return bpf_ringbuf_query(ring->buffer, BPF_RB_AVAIL_DATA) + size < settings.ring_size / 4 * 3;
}

/* A discarded record is the cheapest way to the ring's wakeup. */
__noinline int wake_daemon(void)
{
    struct ring ring;
    struct record *nothing = ring_open(&ring) ? ring_reserve(&ring, struct record) : NULL;

    if (nothing)
        bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
    return 0;
}

static __always_inline void ring_count_loss(const struct ring *ring, enum record_loss kind)
{
    __sync_fetch_and_add(&ring->cpu->lost[kind], 1);
}
