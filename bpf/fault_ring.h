/*
 * The fault ring is a second ring for each CPU: an array that the daemon maps. Only programs that cannot be
 * preempted, and never interrupt each other, write to it. So a record takes a few plain stores, where a BPF
 * ring buffer takes two calls and a lock, and a record can still grow after it was written.
 */
#pragma once

#include "rings.h"

struct fault_block {
    char bytes[FAULT_BLOCK_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1); /* a ring's worth for each CPU */
    __type(key, __u32);
    __type(value, struct fault_block);
} fault_blocks SEC(".maps");

struct fault_ring {
    struct cpu_counters *cpu;
    __u32 number;
};

static __always_inline bool fault_ring_open(struct fault_ring *ring)
{
    __u32 number = bpf_get_smp_processor_id();

    ring->number = number;
    ring->cpu = bpf_map_lookup_elem(&cpus, &number);
    return ring->cpu != NULL;
}

/* Never the same twice, so that time alone orders the two rings, whatever the clock's resolution. */
static __always_inline __u64 fault_ring_clock(const struct fault_ring *ring)
{
    __u64 now = record_clock();

    return ring->cpu->last_time = MAX(now, ring->cpu->last_time + 1);
}

/* NULL if `size` bytes from `position` would cross the end of a block. */
static __always_inline void *fault_ring_at(const struct fault_ring *ring, __u64 position, __u64 size)
{
    __u32 blocks = settings.ring_size / FAULT_BLOCK_SIZE;
    __u32 key = ring->number * blocks + (position / FAULT_BLOCK_SIZE & (blocks - 1));
    __u64 offset = position & (FAULT_BLOCK_SIZE - sizeof(__u64));
    char *block = bpf_map_lookup_elem(&fault_blocks, &key);

    OPAQUE(offset);
    if (!block || offset > FAULT_BLOCK_SIZE - size)
        return NULL;
    OPAQUE(block); /* Else clang may add to it before the test, which the verifier refuses. */
    return block + offset;
}

static __always_inline void fault_ring_commit(const struct fault_ring *ring, __u64 size)
{
    __u64 head = ring->cpu->head;

#ifdef __TARGET_ARCH_x86 /* which keeps stores in order */
    KEEP_ORDER();
    *(volatile __u64 *)&ring->cpu->head = head + size;
#else
    __sync_lock_test_and_set(&ring->cpu->head, head + size);
#endif
    if ((head ^ (head + size)) >= settings.ring_size / 8)
        wake_daemon();
}

/* Room for `size` bytes, until fault_ring_commit(); NULL if that would fill the ring beyond `most`. */
static __always_inline void *fault_ring_reserve(const struct fault_ring *ring, __u64 size, __u64 most)
{
    __u64 head = ring->cpu->head, rest = FAULT_BLOCK_SIZE - head % FAULT_BLOCK_SIZE;
    __u64 padding = rest < size ? rest : 0;

    if (head + padding + size - *(volatile __u64 *)&ring->cpu->tail > most)
        return NULL;
    __u8 *type = padding ? fault_ring_at(ring, head, sizeof(__u64)) : NULL;
    if (type) {
        *type = RECORD_PADDING;
        fault_ring_commit(ring, padding);
    }
    return fault_ring_at(ring, head + padding, size);
}

/* Sends a fault or an end. When the fault ring is full, the other may still have room. */
static __always_inline bool fault_ring_send(const struct fault_ring *ring, void *record)
{
    struct fault_record *place = fault_ring_reserve(ring, sizeof(*place), settings.ring_size);
    struct ring other;

    _Static_assert(sizeof(struct fault_record) == sizeof(struct fault_end_record), "");
    if (!place)
        return ring_open(&other) && ring_send(&other, record, sizeof(*place));
    *place = *(struct fault_record *)record;
    fault_ring_commit(ring, sizeof(*place));
    return true;
}
