/* Reads page-table entries, to tell apart faults that look alike from outside. */
#pragma once

#include "rings.h"

#define FIRST_SPECIAL_SWAP_TYPE 22 /* migration and markers; swap devices count up from 0 */

struct page_table_entry {
    __u64 value;
    __u64 shift; /* of the size that it maps */
    __u64 place; /* its own address */
};

static __always_inline __u64 current_page_table(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();

    return (__u64)BPF_CORE_READ(task, mm, pgd);
}

#ifdef __TARGET_ARCH_arm64
#include "arch/arm64_tables.h"
#else
#include "arch/x86_tables.h"
#endif

__noinline int page_table_walk(struct page_table_entry *entry, __u64 table, __u64 direct_map, __u64 address)
{
    if (entry)
        follow_tables(entry, table, direct_map, address);
    return 0;
}

/* The current task's entry for `address`. False if page tables cannot be read. */
static __always_inline bool page_table_entry_at(struct page_table_entry *entry, __u64 address)
{
    struct shared_state *state = shared_state();

    if (!state || !state->direct_map)
        return false;
    entry->shift = state->top_level_shift;
    page_table_walk(entry, current_page_table(), state->direct_map, address);
    return true;
}

/* The kernel's own address for a byte of the current process, or 0 if that is not in memory. */
static __always_inline __u64 resident_byte_at(__u64 address)
{
    struct shared_state *state = shared_state();

    if (!state || !state->direct_map)
        return 0;
    struct page_table_entry entry = {.shift = state->top_level_shift};
    follow_tables(&entry, current_page_table(), state->direct_map, address);
    __u64 page = entry_is_present(&entry) ? present_page_address(&entry, state->direct_map) : 0;
    return page ? page + (address & ((1ULL << entry.shift) - 1)) : 0;
}

/*
 * NUMA balancing hides pages from their process until it touches them, which it may never do to its outer
 * stack frames. This gives the kernel's own address for such a byte, and otherwise 0.
 */
__noinline __u64 hidden_byte_at(__u64 address)
{
    struct shared_state *state = shared_state();
    struct page_table_entry entry = {};

    if (!state || !page_table_entry_at(&entry, address) || entry_is_present(&entry) ||
        !entry_is_numa_hint(&entry))
        return 0;
    __u64 page = hidden_page_address(&entry, state->direct_map);
    return page ? page + (address & ((1ULL << entry.shift) - 1)) : 0;
}
