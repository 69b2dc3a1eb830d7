/* x86-64's page tables. */
#pragma once

#define ENTRY_PRESENT 0x1
#define ENTRY_WRITABLE 0x2
#define ENTRY_HUGE 0x80
#define ENTRY_PROT_NONE 0x100
#define ENTRY_SPECIAL 0x200
#define ENTRY_ADDRESS 0x00003ffffffff000ULL /* short of any encryption bit */
#define GIGABYTE (1ULL << 30)
#define FOUR_LEVEL_KERNEL_START 0xffff800000000000ULL
#define MAX_MEMORY_GIGABYTES 65536
#define STACK_END_MAGIC 0x57AC6E9D

/* Starts at the level that `entry->shift` names. */
static __always_inline void follow_tables(struct page_table_entry *entry, __u64 table, __u64 direct_map,
                                          __u64 address)
{
    for (int level = 0; level < 5; level++) {
        __u64 index = address >> entry->shift & ((1 << LEVEL_BITS) - 1);

        entry->place = table + index * sizeof(__u64);
        entry->value = read_kernel_word((void *)entry->place);
        if (entry->shift == PAGE_SHIFT || (entry->value & (ENTRY_PRESENT | ENTRY_HUGE)) != ENTRY_PRESENT)
            break;
        table = direct_map + (entry->value & ENTRY_ADDRESS);
        entry->shift -= LEVEL_BITS;
    }
}

static __always_inline bool entry_is_present(const struct page_table_entry *entry)
{
    return entry->value & ENTRY_PRESENT;
}

static __always_inline bool entry_is_writable(const struct page_table_entry *entry)
{
    return entry->value & ENTRY_WRITABLE;
}

/* The CPU marks a page as used without a fault. */
static __always_inline bool entry_is_aged(const struct page_table_entry *entry __attribute__((unused)))
{
    return false;
}

static __always_inline bool entry_is_numa_hint(const struct page_table_entry *entry)
{
    return entry->value & ENTRY_PROT_NONE;
}

static __always_inline __u64 present_page_address(const struct page_table_entry *entry, __u64 direct_map)
{
    return direct_map + (entry->value & ENTRY_ADDRESS & -(1ULL << entry->shift));
}

/* The kernel inverts the address in an entry that is not present, against speculation. */
static __always_inline __u64 hidden_page_address(const struct page_table_entry *entry, __u64 direct_map)
{
    return direct_map + (~entry->value & ENTRY_ADDRESS & -(1ULL << entry->shift));
}

/* The physical address of the page, huge or not, that a present entry or a NUMA hint maps. */
static __always_inline __u64 entry_frame(const struct page_table_entry *entry)
{
    return entry_is_present(entry) ? present_page_address(entry, 0) : hidden_page_address(entry, 0);
}

static __always_inline __u64 entry_swap_type(const struct page_table_entry *entry)
{
    return entry->shift == PAGE_SHIFT ? entry->value >> 59 : ~0ULL;
}

/* The direct map's address for the byte at `address`, if the map starts at `base`; otherwise 0 or anything.
 */
static __always_inline __u64 alias_of(__u64 address, __u64 base, __u64 top_shift)
{
    struct page_table_entry entry = {.shift = top_shift};

    follow_tables(&entry, current_page_table(), base, address);
    if (!entry_is_present(&entry))
        return 0;
    return present_page_address(&entry, base) + (address & ((1ULL << entry.shift) - 1));
}

/*
 * The direct map starts on a gigabyte, and from that base the page table maps itself. From a wrong base we
 * read ordinary data, where a small number can pass for the entry of a huge page. So the base must also lead
 * to the mark at the end of the task's kernel stack.
 */
static long try_direct_map(__u32 gigabytes, void *unused __attribute__((unused)))
{
    __u64 table = current_page_table(), base = (table & ~(GIGABYTE - 1)) - gigabytes * GIGABYTE;
    __u64 top_shift = PAGE_SHIFT + LEVEL_BITS * (base < FOUR_LEVEL_KERNEL_START ? 4 : 3);
    struct shared_state *state = shared_state();

    if (!state || alias_of(table, base, top_shift) != table)
        return false;
    struct task_struct *task = (void *)bpf_get_current_task();
    __u64 stack_end = (__u64)BPF_CORE_READ(task, stack);
    if (read_kernel_word((void *)alias_of(stack_end, base, top_shift)) != STACK_END_MAGIC)
        return false;
    state->top_level_shift = top_shift;
    state->direct_map = base;
    return true;
}

static __always_inline void find_page_tables(void)
{
    bpf_loop(MAX_MEMORY_GIGABYTES, try_direct_map, NULL, 0);
}
