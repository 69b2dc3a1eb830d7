/* arm64's page tables. Their depth and their place in the kernel's memory are found by trial, at the start.
 */
#pragma once

#define ENTRY_VALID 0x1
#define ENTRY_NOT_BLOCK 0x2 /* a table, or a page in the last one; an invalid page keeps it */
#define ENTRY_READ_ONLY 0x80
#define ENTRY_ACCESSED 0x400
#define ENTRY_SPECIAL (1ULL << 56)
#define ENTRY_OLD_PROT_NONE (1ULL << 58) /* when it moved, so did a swap entry's type */
#define ENTRY_ADDRESS(entry) ((entry) & ((1ULL << 48) - PAGE_SIZE))
#define FEWEST_LEVELS 2
#define MOST_LEVELS 5
#define DIRECT_MAP_ALIGNMENT (128ULL << 20)
#define DIRECT_MAP_GUESSES 65536 /* 4 TiB to each side */

/* Device registers lie above the direct map, and must not be read. Its end is the top table's highest zero.
 */
static __always_inline __u64 direct_map_end(__u64 table)
{
    __u64 below = ~table;

    for (int shift = 1; shift < 64; shift *= 2)
        below |= below >> shift;
    return ~(below >> 1);
}

/* Starts at the level that `entry->shift` names. */
static __always_inline void follow_tables(struct page_table_entry *entry, __u64 table, __u64 direct_map,
                                          __u64 address)
{
    __u64 end = direct_map_end(table);

    for (int level = 0; level < MOST_LEVELS; level++) {
        __u64 index = address >> entry->shift & ((1 << LEVEL_BITS) - 1);

        entry->place = table < end ? table + index * sizeof(__u64) : 0;
        entry->value = entry->place ? read_kernel_word((void *)entry->place) : 0;
        if (entry->shift <= PAGE_SHIFT || ~entry->value & (ENTRY_VALID | ENTRY_NOT_BLOCK))
            break;
        table = direct_map + ENTRY_ADDRESS(entry->value);
        entry->shift -= LEVEL_BITS;
    }
}

static __always_inline bool entry_is_present(const struct page_table_entry *entry)
{
    return entry->value & ENTRY_VALID;
}

static __always_inline bool entry_is_writable(const struct page_table_entry *entry)
{
    return !(entry->value & ENTRY_READ_ONLY);
}

/* Some CPUs leave it to the kernel to mark a page as used. */
static __always_inline bool entry_is_aged(const struct page_table_entry *entry)
{
    return !(entry->value & ENTRY_ACCESSED);
}

static __always_inline bool entry_is_numa_hint(const struct page_table_entry *entry)
{
    return entry->value & ENTRY_NOT_BLOCK;
}

/* 0 for a device's page. */
static __always_inline __u64 present_page_address(const struct page_table_entry *entry, __u64 direct_map)
{
    __u64 page = direct_map + ENTRY_ADDRESS(entry->value);

    return page < direct_map_end(current_page_table()) ? page : 0;
}

static __always_inline __u64 hidden_page_address(const struct page_table_entry *entry, __u64 direct_map)
{
    return present_page_address(entry, direct_map);
}

/* The physical address of the page, huge or not, that a present entry or a NUMA hint maps. */
static __always_inline __u64 entry_frame(const struct page_table_entry *entry)
{
    return ENTRY_ADDRESS(entry->value);
}

static __always_inline __u64 entry_swap_type(const struct page_table_entry *entry)
{
    struct shared_state *state = shared_state();

    return state && entry->shift == PAGE_SHIFT ? entry->value >> state->swap_type_shift & 0x1f : ~0ULL;
}

/* The right depth and base lead from the daemon's sample page to what it has written there. */
static long try_page_tables(__u32 guess, void *unused __attribute__((unused)))
{
    const __u32 depths = MOST_LEVELS - FEWEST_LEVELS + 1;
    __u64 top_shift = PAGE_SHIFT + LEVEL_BITS * (FEWEST_LEVELS - 1 + guess % depths),
          table = current_page_table();
    __u64 index = settings.sample_page >> top_shift,
          distance = (guess / depths + 1) / 2 * DIRECT_MAP_ALIGNMENT;
    __u64 first = index >> LEVEL_BITS ? 0 : read_kernel_word((void *)table + index * sizeof(__u64));
    struct page_table_entry entry = {.shift = top_shift};
    struct shared_state *state = shared_state();

    if (!state || !(first & ENTRY_VALID))
        return false;
    __u64 base = ((table - ENTRY_ADDRESS(first)) & -DIRECT_MAP_ALIGNMENT) +
                 (guess / depths % 2 ? distance : -distance);
    follow_tables(&entry, table, base, settings.sample_page);
    __u64 page = base + ENTRY_ADDRESS(entry.value);
    if (entry.shift != PAGE_SHIFT || page >= direct_map_end(table) ||
        read_kernel_word((void *)page) != ~settings.sample_page)
        return false;
    state->top_level_shift = top_shift;
    state->swap_type_shift = entry.value & ENTRY_OLD_PROT_NONE ? 3 : 6;
    state->direct_map = base;
    return true;
}

static __always_inline void find_page_tables(void)
{
    bpf_loop(DIRECT_MAP_GUESSES * (MOST_LEVELS - FEWEST_LEVELS + 1), try_page_tables, NULL, 0);
}
