/*
 * Reads small objects of the current process, for walks that follow many pointers. Where the kernel's memory
 * can be read directly, an object is read where it lies, which costs a fraction of a copy.
 *
 * A view then also keeps a trail: the places of all the words that a walk read, page-table entries included.
 * While those words stay the same, so would the walk's result, and checking them is cheaper still.
 */
#pragma once

#include "page_tables.h"

#define VIEW_SIZE 256
#define VIEW_REGIONS 16
#define REGION_SHIFT (PAGE_SHIFT + 9) /* what one page table maps, where there are direct reads */
#define TRAIL_WORDS 2048
#define TRAIL_STEP_WORDS 64
#define TRAIL_GROUP_WORDS 8

/* One page table, which the walk has been through. */
struct view_region {
    __u64 key;
    __u64 table, huge_page; /* the kernel's addresses; `table` counts only without the other */
};

struct view_trail {
    __u64 count; /* above TRAIL_WORDS if it is not whole */
    __u64 hash;  /* of the words */
    __u64 checked_hash;
    __u64 places[TRAIL_WORDS];
};

/* It shows one object at a time. */
struct user_view {
    __u64 start;         /* with direct reads: the kernel's address of the object */
    __u64 jump;          /* from the end of that page to the rest of the object */
    __u64 copy_address;  /* the kernel's address of `copy` */
    __u64 address_limit; /* pointers are untrusted, and page tables also map the kernel */
    __u64 direct_map;
    struct view_region regions[VIEW_REGIONS];
    __u64 copy[VIEW_SIZE / sizeof(__u64)];
    struct view_trail trail;
};

static __always_inline void view_break_trail(struct user_view *view)
{
    view->trail.count = TRAIL_WORDS + 1;
}

static __always_inline void view_begin(struct user_view *view, const struct shared_state *state)
{
    if (settings.direct_reads && !view->copy_address)
        view->copy_address = plain_address(view->copy);
    view->address_limit = bpf_get_current_task_btf()->mm->task_size;
    view->direct_map = state->direct_map;
    for (int i = 0; i < VIEW_REGIONS; i++)
        view->regions[i].key = 0;
    view->trail.count = view->trail.hash = 0;
}

static __always_inline __u64 add_to_hash(__u64 hash, __u64 word)
{
    return hash * GOLDEN_RATIO + word;
}

/* Only with `settings.direct_reads`. */
static __always_inline __u64 view_load(struct user_view *view, __u64 place)
{
    __u64 word = *kernel_words_at((void *)place);

    view->trail.places[view->trail.count++ % TRAIL_WORDS] = place;
    view->trail.hash = add_to_hash(view->trail.hash, word);
    return word;
}

/* Whether it was whole. The last group is filled up with a place that reads as 0. */
static __always_inline bool view_end_trail(struct user_view *view)
{
#pragma nounroll
    for (int i = 1; settings.direct_reads && i < TRAIL_GROUP_WORDS && view->trail.count % TRAIL_GROUP_WORDS;
         i++)
        view_load(view, 0);
    return settings.direct_reads && view->trail.count <= TRAIL_WORDS;
}

/* False once there is no more to do. */
__noinline int view_check_step(struct view_trail *trail, __u64 first)
{
    if (!settings.direct_reads || !trail || first > TRAIL_WORDS - TRAIL_STEP_WORDS)
        return false;
    const __u64 *places = &trail->places[first];
    __u64 hash = trail->checked_hash, left = trail->count - first;

#pragma nounroll
    for (__u64 done = 0; done < TRAIL_STEP_WORDS && done != left; done += TRAIL_GROUP_WORDS) {
        for (int i = 0; i < TRAIL_GROUP_WORDS; i++)
            hash = add_to_hash(hash, *kernel_words_at((void *)places[done + i]));
        OPAQUE(left);
    }
    trail->checked_hash = hash;
    return left > TRAIL_STEP_WORDS;
}

/* For a whole trail, of the current process. */
static __always_inline bool view_trail_holds(struct view_trail *trail)
{
    trail->checked_hash = 0;
#pragma nounroll
    for (__u64 first = 0; first < TRAIL_WORDS && view_check_step(trail, first); first += TRAIL_STEP_WORDS)
        ;
    return trail->checked_hash == trail->hash;
}

static __always_inline struct view_region *view_region_of(struct user_view *view, __u64 address)
{
    return &view->regions[(address >> REGION_SHIFT) % VIEW_REGIONS];
}

static __always_inline __u64 view_region_key(__u64 address)
{
    return (address >> REGION_SHIFT) + 1;
}

/* The kernel's address of a byte that is present, or 0. Only with `settings.direct_reads`. */
__noinline __u64 view_find_byte(struct user_view *view, __u64 address)
{
    const struct shared_state *state = shared_state();

    if (!settings.direct_reads || !view || !state || !view->direct_map || address >= view->address_limit)
        return 0;
    struct page_table_entry entry = {.shift = state->top_level_shift};
    __u64 table = current_page_table();

#ifdef __TARGET_ARCH_x86 /* as follow_tables(), but each level goes into the trail */
#pragma nounroll
    for (int level = 0; level < 5; level++) {
        entry.value = view_load(view, table + (address >> entry.shift) % (1 << LEVEL_BITS) * sizeof(__u64));
        if (entry.shift == PAGE_SHIFT || (entry.value & (ENTRY_PRESENT | ENTRY_HUGE)) != ENTRY_PRESENT)
            break;
        table = view->direct_map + (entry.value & ENTRY_ADDRESS);
        entry.shift -= LEVEL_BITS;
    }
#endif
    if (!entry_is_present(&entry))
        return 0;
    __u64 byte = present_page_address(&entry, view->direct_map) + (address & ((1ULL << entry.shift) - 1));
    *view_region_of(view, address) =
        (struct view_region){view_region_key(address), table,
                             entry.shift == PAGE_SHIFT ? 0 : byte - address % (1ULL << REGION_SHIFT)};
    return byte;
}

/* The kernel's address of bytes in one page that NUMA balancing hides, or 0. It calls nothing: calls nest
 * only 8 deep. */
__noinline __u64 view_find_hidden(const struct user_view *view, __u64 address, __u64 size)
{
    const struct shared_state *state = shared_state();

    if (!view || !state || !view->direct_map || address >= view->address_limit ||
        address % PAGE_SIZE + size > PAGE_SIZE)
        return 0;
    struct page_table_entry entry = {.shift = state->top_level_shift};
    follow_tables(&entry, current_page_table(), view->direct_map, address);
    __u64 page = !entry_is_present(&entry) && entry_is_numa_hint(&entry)
                     ? hidden_page_address(&entry, view->direct_map)
                     : 0;
    return page ? page + (address & ((1ULL << entry.shift) - 1)) : 0;
}

/* False if the bytes are not in memory. */
static __always_inline bool view_copy(const struct user_view *view, void *to, __u64 size, __u64 address)
{
    if (bpf_probe_read_user(to, size, (void *)address) == 0)
        return true;
    __u64 hidden = view_find_hidden(view, address, size);
    return hidden && bpf_probe_read_kernel(to, size, (void *)hidden) == 0;
}

/* As view_open(), for the rarer places: its code takes the verifier less time. */
__noinline int view_open_slowly(struct user_view *view, __u64 address, __u64 size)
{
    __u64 room = PAGE_SIZE - address % PAGE_SIZE;

    if (!view || size > VIEW_SIZE)
        return false;
    if (settings.direct_reads) {
        view->start = view_find_byte(view, address);
        __u64 rest = size > room ? view_find_byte(view, address + room) : view->start + room;

        view->jump = rest - (view->start + room);
        if (view->start && rest)
            return true;
        view->start = view->copy_address;
        view->jump = 0;
        view_break_trail(view);
    }
    return view_copy(view, view->copy, size, address);
}

/*
 * Shows `size` bytes, at most VIEW_SIZE. False if they are not in memory, or not aligned. A call costs more
 * than all the rest on CPUs whose returns are guarded against speculation, so the usual case makes none.
 */
static __always_inline bool view_open(struct user_view *view, __u64 address, __u64 size)
{
    const struct view_region *region = view_region_of(view, address);
    __u64 offset = address % PAGE_SIZE, within = address % (1ULL << REGION_SHIFT);

    if (address % sizeof(__u64))
        return false;
    if (settings.direct_reads && region->key == view_region_key(address) && offset + size <= PAGE_SIZE) {
        view->jump = 0;
        view->start = region->huge_page + within;
        if (region->huge_page)
            return true;
        struct page_table_entry entry = {
            view_load(view, region->table + (within >> PAGE_SHIFT) * sizeof(__u64)), PAGE_SHIFT, 0};
        view->start = present_page_address(&entry, view->direct_map) + offset;
        if (entry_is_present(&entry))
            return true;
    }
    return view_open_slowly(view, address, size);
}

/* `offset` is that of a word among the bytes shown. */
static __always_inline __u64 view_word(struct user_view *view, __u8 offset)
{
    if (settings.direct_reads)
        return view_load(view,
                         view->start + offset + (view->start % PAGE_SIZE + offset) / PAGE_SIZE * view->jump);
    return view->copy[offset / sizeof(__u64)];
}

/* For a field of up to a word, which the caller narrows to its type. */
static __always_inline __u64 view_field(struct user_view *view, __u8 offset)
{
    return view_word(view, offset & -sizeof(__u64)) >> offset % sizeof(__u64) * 8;
}

/* 0 if it is not in memory. */
__noinline __u64 view_read_word(struct user_view *view, __u64 address)
{
    return view && view_open(view, address, sizeof(__u64)) ? view_word(view, 0) : 0;
}
