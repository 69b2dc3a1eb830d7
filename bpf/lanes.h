/*
 * A second ring for each CPU, which only faults use. Their programs cannot be preempted and never interrupt
 * each other, so a record takes a few plain stores where a BPF ring buffer takes two calls and a lock.
 */
#pragma once

#include "rings.h"

struct lane_block {
    char bytes[LANE_BLOCK_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1); /* a ring's worth for each CPU */
    __type(key, __u32);
    __type(value, struct lane_block);
} lanes SEC(".maps");

struct lane {
    struct cpu_state *cpu;
    __u32 number;
};

static __always_inline bool lane_open(struct lane *lane)
{
    __u32 number = bpf_get_smp_processor_id();

    lane->number = number;
    lane->cpu = bpf_map_lookup_elem(&cpus, &number);
    return lane->cpu != NULL;
}

/* Never the same twice, so that time alone orders the lane against the ring, whatever the clock's resolution.
 */
static __always_inline __u64 lane_clock(const struct lane *lane)
{
    __u64 now = bpf_ktime_get_ns();

    return lane->cpu->last_time = MAX(now, lane->cpu->last_time + 1);
}

static __always_inline char *lane_block_at(const struct lane *lane, __u64 position)
{
    __u32 blocks = settings.ring_size / LANE_BLOCK_SIZE;
    __u32 key = lane->number * blocks + (position / LANE_BLOCK_SIZE & (blocks - 1));

    return bpf_map_lookup_elem(&lanes, &key);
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

static __always_inline void lane_commit(const struct lane *lane, __u64 size)
{
    __u64 head = lane->cpu->lane_head;

#ifdef __TARGET_ARCH_x86 /* which keeps stores in order */
    asm volatile("" ::: "memory");
    *(volatile __u64 *)&lane->cpu->lane_head = head + size;
#else
    __sync_lock_test_and_set(&lane->cpu->lane_head, head + size);
#endif
    if ((head ^ (head + size)) >= settings.ring_size / 8)
        wake_daemon();
}

/* Room for `size` bytes, until lane_commit(); NULL if that would fill the lane beyond `most`. */
static __always_inline void *lane_reserve(const struct lane *lane, __u64 size, __u64 most)
{
    __u64 head = lane->cpu->lane_head, offset = head & (LANE_BLOCK_SIZE - LANE_UNIT);
    char *block = lane_block_at(lane, head);

    if (!block || head + size - *(volatile __u64 *)&lane->cpu->lane_tail > most)
        return NULL;
    OPAQUE(offset);
    if (offset <= LANE_BLOCK_SIZE - size)
        return block + offset;
    offset &= LANE_BLOCK_SIZE - LANE_UNIT;
    block[offset] = RECORD_PADDING;
    lane_commit(lane, LANE_BLOCK_SIZE - offset);
    return lane_block_at(lane, lane->cpu->lane_head);
}

/* Sends a fault or an end. When the lane is full, the ring may still have room. */
static __always_inline bool lane_send(const struct lane *lane, void *record)
{
    void *place = lane_reserve(lane, LANE_UNIT, settings.ring_size);
    struct ring ring;

    if (!place)
        return ring_open(&ring) && ring_send(&ring, record, LANE_UNIT);
    *(struct fault_record *)place = *(struct fault_record *)record;
    lane_commit(lane, LANE_UNIT);
    return true;
}
