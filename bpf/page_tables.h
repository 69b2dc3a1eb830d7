/* Reads x86 page-table entries, to tell apart faults that look alike from outside. */
#pragma once

#include "rings.h"

#define ENTRY_PRESENT 0x1
#define ENTRY_HUGE 0x80
#define ENTRY_PROT_NONE 0x100
#define ENTRY_ADDRESS 0x00003ffffffff000ULL /* short of any encryption bit */
#define ENTRY_SWAP_TYPE(entry) ((entry) >> 59)
#define FIRST_SPECIAL_SWAP_TYPE 22 /* migration and markers; swap devices count up from 0 */
#define LEVEL_BITS 9
#define GIGABYTE (1ULL << 30)
#define FOUR_LEVEL_KERNEL_START 0xffff800000000000ULL
#define MAX_MEMORY_GIGABYTES 65536

struct page_table_entry {
    __u64 value;
    __u64 shift; /* of the size that it maps */
};

__noinline int page_table_walk(struct page_table_entry *entry, __u64 table, __u64 direct_map, __u64 address)
{
    if (!entry)
        return 0;
    entry->shift = PAGE_SHIFT + LEVEL_BITS * (direct_map < FOUR_LEVEL_KERNEL_START ? 4 : 3);
    for (int level = 0; level < 5; level++) {
        __u64 index = address >> entry->shift & ((1 << LEVEL_BITS) - 1);

        entry->value = read_kernel_word((void *)table + index * sizeof(__u64));
        if (entry->shift == PAGE_SHIFT || (entry->value & (ENTRY_PRESENT | ENTRY_HUGE)) != ENTRY_PRESENT)
            break;
        table = direct_map + (entry->value & ENTRY_ADDRESS);
        entry->shift -= LEVEL_BITS;
    }
    return 0;
}

static __always_inline __u64 current_page_table(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();

    return (__u64)BPF_CORE_READ(task, mm, pgd);
}

/* The current task's entry for `address`. False if page tables cannot be read. */
static __always_inline bool page_table_entry_at(struct page_table_entry *entry, __u64 address)
{
    struct shared_state *state = shared_state();

    if (!state || !state->direct_map)
        return false;
    page_table_walk(entry, current_page_table(), state->direct_map, address);
    return true;
}

/* The direct map starts on a gigabyte, and is the one base from which the page table maps itself. */
static long try_direct_map(__u32 gigabytes, __u64 *found)
{
    __u64 table = current_page_table(), base = (table & ~(GIGABYTE - 1)) - gigabytes * GIGABYTE;
    struct page_table_entry entry = {};

    page_table_walk(&entry, table, base, table);
    __u64 within = (1ULL << entry.shift) - 1;
    if (!(entry.value & ENTRY_PRESENT) ||
        ((entry.value & ENTRY_ADDRESS & ~within) | (table & within)) != table - base)
        return false;
    *found = base;
    return true;
}

static __always_inline __u64 find_direct_map(void)
{
    __u64 found = 0;

    bpf_loop(MAX_MEMORY_GIGABYTES, try_direct_map, &found, 0);
    return found;
}
