/*
 * A runtime's function is named from a copy of it, made while its process is sure to have it. Each CPU sends
 * that copy once, under an id that other code at the same address does not share.
 */
#pragma once

#include "rings.h"

#define SENT_CODE_BITS 10

/* With one mark, two functions of a hot stack could push each other out at every fault. */
struct sent_pair {
    __u64 newer, older;
};

struct sent_code {
    struct sent_pair pairs[1 << SENT_CODE_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sent_code);
} sent_codes SEC(".maps");

static __always_inline __u64 mix_into(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * GOLDEN_RATIO;
    return hash ^ hash >> 32;
}

/* Every id starts from this, so that no process can name another's code. */
static __always_inline __u64 code_id_seed(const struct shared_state *state)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return mix_into(mix_into(state->secret, task->group_leader->start_time),
                    task->self_exec_id << 32 | (__u32)task->tgid);
}

static __always_inline struct sent_pair *sent_pair_of(__u64 id)
{
    struct sent_code *sent = bpf_map_lookup_elem(&sent_codes, &(__u32){0});

    return sent ? &sent->pairs[id >> (64 - SENT_CODE_BITS)] : NULL;
}

static __always_inline bool code_was_sent(__u64 id)
{
    const struct shared_state *state = shared_state();
    const struct sent_pair *pair = sent_pair_of(id);

    return state && pair &&
           (pair->newer == id + state->code_generation || pair->older == id + state->code_generation);
}

/* `size` includes the record's own fields. False if the ring had no room. */
static __always_inline bool send_code(struct runtime_code_record *record, __u64 size)
{
    const struct shared_state *state = shared_state();
    struct sent_pair *pair = sent_pair_of(record->id);
    struct ring ring;

    if (!state || !pair || !ring_open(&ring) || !ring_has_room_for_detail(&ring, size) ||
        !ring_send(&ring, record, size))
        return false;
    *pair = (struct sent_pair){record->id + state->code_generation, pair->newer};
    return true;
}
