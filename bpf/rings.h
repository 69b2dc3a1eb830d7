/* One ring buffer for each CPU, which wakes the daemon by fill level and never for a single record. */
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
    __type(value, struct cpu_state);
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
    struct cpu_state *cpu;
};

static __always_inline struct shared_state *shared_state(void)
{
    __u32 only = 0;

    return bpf_map_lookup_elem(&shared, &only);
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

static __always_inline void ring_count_loss(const struct ring *ring, enum record_loss kind)
{
    __sync_fetch_and_add(&ring->cpu->lost[kind], 1);
}
