/* Counts the faults that get no detail, in runs that grow in place in the fault ring: see struct run_record.
 */
#pragma once

#include "fault_ring.h"
#include "thread_state.h"

#define OPEN_RUNS 32
#define SECOND_NS 1000000000
/* A run that was in order this long stays so, and a scattered one ends soon: order lets the daemon tell apart
 * neighbouring mappings that the kernel has joined. */
#define ORDERED_RUN 8
#define LONGEST_SCATTERED_RUN 64

struct open_run {
    __u64 key;
    __u64 position;
};

struct open_runs {
    __u64 second_end;
    struct open_run runs[OPEN_RUNS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct open_runs);
} open_runs SEC(".maps");

/* Where the run for `thread->fault` is noted, if there is one: then the slot holds `*key`. */
static __always_inline struct open_run *run_slot(const struct thread *thread,
                                                 const struct shared_state *state, __u32 tid, __u64 *key)
{
    const struct fault_state *fault = &thread->fault;
    __u32 only = 0, number = FAULT_MAPPING(fault->flags);
    struct open_runs *open = bpf_map_lookup_elem(&open_runs, &only);

    if (!open)
        return NULL;
    if (fault->started >= open->second_end)
        open->second_end = fault->started + SECOND_NS - (fault->started + state->second_phase_ns) % SECOND_NS;
    __u64 mapping = thread->known.data[(number - 1) % KNOWN_MAPPINGS].start + number;
    __u64 hash = (fault->ip ^ (__u64)fault->error_code << 56) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ mapping) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ thread->run_stamp ^ (__u64)tid << 40) * GOLDEN_RATIO;
    *key = hash ^ open->second_end;
    return &open->runs[(hash >> 32) % OPEN_RUNS];
}

/* Adds the fault to the run at `position`. False if it does not fit there, or the daemon has read the run. */
static __always_inline bool run_extend(const struct fault_ring *ring, const struct fault_state *fault,
                                       __u64 position, bool may_scatter)
{
    if (ring->cpu->head - position > settings.ring_size / 2)
        return false;
    struct run_record *run = fault_ring_at(ring, position, sizeof(*run));
    __u64 tally = run ? *(volatile __u64 *)&run->tally : RUN_CLOSED, count = RUN_COUNT(tally);
    if (!run || tally == RUN_CLOSED)
        return false;

    __s64 page = (fault->address >> PAGE_SHIFT) - (run->first.address >> PAGE_SHIFT);
    __u64 scattered = tally & RUN_SCATTERED;
    if (scattered || (__u64)page != count) {
        if (!may_scatter || page != (__s32)page || count >= (scattered ? LONGEST_SCATTERED_RUN : ORDERED_RUN))
            return false;
        __s32 highest = scattered ? run->highest_page : (__s32)count - 1;
        run->lowest_page = MIN(run->lowest_page, (__s32)page);
        run->highest_page = MAX(highest, (__s32)page);
        scattered = RUN_SCATTERED;
    }
    tally = (fault->started - run->first.head.time) << 32 | scattered | (count + 1);
    return __sync_lock_test_and_set(&run->tally, tally) != RUN_CLOSED;
}

/* Starts a run with one fault. False if both rings are full. */
__noinline int run_start(struct open_run *slot, __u64 key, const struct fault_record *fault)
{
    struct fault_ring ring;
    struct ring other;

    if (!slot || !fault || !fault_ring_open(&ring))
        return false;
    struct run_record run = {*fault, 0, 0, 1};
    struct run_record *place = fault_ring_reserve(&ring, sizeof(run), settings.ring_size);
    run.first.head.type = RECORD_RUN;
    slot->key = 0;
    if (!place)
        return ring_open(&other) && ring_send(&other, &run, sizeof(run));
    *place = run;
    *slot = (struct open_run){key, ring.cpu->head};
    fault_ring_commit(&ring, sizeof(run));
    return true;
}
