/*
 * Reads small objects of the current process, for walks that follow many pointers. Where the kernel's memory
 * can be read directly, an object is read where it lies, which costs a fraction of a copy.
 */
#pragma once

#include "page_tables.h"

#define VIEW_SIZE 208 /* the largest object; each word of it takes the verifier time */
#define VIEW_REGIONS 64
#define VIEW_PAGES 32
#define REGION_SHIFT (PAGE_SHIFT + 9) /* what one page table maps, where there are direct reads */
#define REGION_IS_HUGE 0x1

/* It shows one object at a time. */
struct user_view {
    __u64 copy_address;  /* the kernel's address of `copy` */
    __u64 address_limit; /* pointers are untrusted, and page tables also map the kernel */
    __u64 direct_map;
    __u64 top_table, top_shift;
    /* The regions that this walk has been to, and the kernel's address of each one's table or huge page. */
    __u64 region_keys[VIEW_REGIONS];
    __u64 regions[VIEW_REGIONS];
    /* The same for pages: the address of each one's last byte, and the way from its bytes to the kernel's. */
    __u64 page_keys[VIEW_PAGES];
    __u64 page_jumps[VIEW_PAGES];
    __u64 copy[256 / sizeof(__u64)]; /* so that any offset of one byte lies within it */
};

static __always_inline void view_begin(struct user_view *view, const struct shared_state *state)
{
    view->address_limit = bpf_get_current_task_btf()->mm->task_size;
    view->direct_map = state->direct_map;
    view->top_table = current_page_table();
    view->top_shift = state->top_level_shift;
    if (!settings.direct_reads)
        return;
    if (!view->copy_address)
        view->copy_address = plain_address(view->copy);
    __builtin_memset(view->region_keys, 0, sizeof(view->region_keys));
    __builtin_memset(view->page_keys, 0, sizeof(view->page_keys));
}

static __always_inline __u64 view_region_key(__u64 address)
{
    return (address >> REGION_SHIFT) + 1;
}

/* The kernel's address of a byte that is present, in a region that the walk has been to. Else 0. */
static __always_inline __u64 view_find_in_region(const struct user_view *view, __u64 address)
{
    __u64 key = view_region_key(address), within = address % (1ULL << REGION_SHIFT);

    if (UNLIKELY(view->region_keys[key % VIEW_REGIONS] != key))
        return 0;
    __u64 region = view->regions[key % VIEW_REGIONS];
    if (UNLIKELY(region & REGION_IS_HUGE))
        return region - REGION_IS_HUGE + within;
    struct page_table_entry entry = {
        *kernel_words_at((void *)(region + (within >> PAGE_SHIFT) * sizeof(__u64))), PAGE_SHIFT, 0};
    return LIKELY(entry_is_present(&entry))
               ? present_page_address(&entry, view->direct_map) + address % PAGE_SIZE
               : 0;
}

/* The same for any region. */
static __always_inline __u64 view_find_byte(struct user_view *view, __u64 address)
{
    struct page_table_entry entry = {.shift = view->top_shift};
    __u64 key = view_region_key(address);

    if (!view->direct_map || address >= view->address_limit)
        return 0;
    follow_tables(&entry, view->top_table, view->direct_map, address);
    if (!entry_is_present(&entry))
        return 0;
    __u64 byte = present_page_address(&entry, view->direct_map) + (address & ((1ULL << entry.shift) - 1));
    view->region_keys[key % VIEW_REGIONS] = key;
    view->regions[key % VIEW_REGIONS] = entry.shift == PAGE_SHIFT
                                            ? entry.place & -PAGE_SIZE
                                            : byte - address % (1ULL << REGION_SHIFT) + REGION_IS_HUGE;
    return byte;
}

/* The kernel's address of bytes in one page that NUMA balancing hides, or 0. It calls nothing: calls nest
 * only 8 deep. */
__noinline __u64 view_find_hidden(const struct user_view *view, __u64 address, __u64 size)
{
    if (!view || !view->direct_map || address >= view->address_limit ||
        address % PAGE_SIZE + size > PAGE_SIZE)
        return 0;
    struct page_table_entry entry = {.shift = view->top_shift};
    follow_tables(&entry, view->top_table, view->direct_map, address);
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

/* Copies an object that starts at the kernel's address `start`, and goes on in another page at `rest`. */
static __always_inline void view_join(struct user_view *view, __u64 start, __u64 rest, __u64 size)
{
    __u64 jump = rest - PAGE_UP(start + 1);

#pragma nounroll
    for (__u64 at = 0; at < VIEW_SIZE && at != size; at += sizeof(__u64)) {
        view->copy[at / sizeof(__u64)] =
            *kernel_words_at((void *)(start + at + (start % PAGE_SIZE + at) / PAGE_SIZE * jump));
        OPAQUE(size);
    }
}

/* The `place` of an object of whole words, which is copied if it cannot be read where it lies. */
__noinline __u64 view_fetch(struct user_view *view, __u64 address, __u64 size)
{
    if (!view || size > VIEW_SIZE || address % sizeof(__u64))
        return 0;
    if (!settings.direct_reads)
        return view_copy(view, view->copy, size, address);
    __u64 start = view_find_byte(view, address), room = PAGE_SIZE - address % PAGE_SIZE;
    if (start && size <= room)
        return start;
    __u64 rest = start ? view_find_in_region(view, address + room) : 0;
    if (rest)
        view_join(view, start, rest, size);
    return rest || view_copy(view, view->copy, size, address) ? view->copy_address : 0;
}

/*
 * An object in view. `is_direct` is `settings.direct_reads`, which is loaded anew at each use. A hot function
 * tests that once, and passes on a constant.
 */
struct shown {
    const struct user_view *view;
    __u64 place; /* 0 if it is not in memory */
    bool is_direct;
};

/* As view_open(), for the rarer places: its code takes the verifier less time. */
static __always_inline struct shown view_open_slowly(struct user_view *view, __u64 address, __u64 size)
{
    return (struct shown){view, view_fetch(view, address, size), settings.direct_reads};
}

/*
 * Shows `size` bytes, at most VIEW_SIZE. A call costs as much as ten reads on CPUs whose returns are guarded
 * against speculation, so the usual case makes none.
 */
static __always_inline struct shown view_open(struct user_view *view, __u64 address, __u64 size,
                                              bool is_direct)
{
    __u64 key = address | (PAGE_SIZE - 1), slot = (address >> PAGE_SHIFT) % VIEW_PAGES;

    if (is_direct && LIKELY(size - 1 <= key - address)) {
        if (LIKELY(view->page_keys[slot] == key))
            return (struct shown){view, address + view->page_jumps[slot], true};
        __u64 place = view_find_in_region(view, address);
        if (LIKELY(place)) {
            view->page_keys[slot] = key;
            view->page_jumps[slot] = place - address;
            return (struct shown){view, place, true};
        }
    }
    return (struct shown){view, view_fetch(view, address, size), is_direct};
}

/* Its first 15 words. */
static __always_inline const __u64 *shown_words(struct shown object)
{
    return object.is_direct ? kernel_words_at((void *)object.place) : object.view->copy;
}

static __always_inline __u64 shown_word(struct shown object, __u8 offset)
{
    return object.is_direct ? *kernel_words_at((void *)(object.place + offset))
                            : object.view->copy[offset / sizeof(__u64)];
}

/* For an aligned field of four bytes. */
static __always_inline __u32 shown_field(struct shown object, __u8 offset)
{
    if (object.is_direct)
        return *(const __u32 *)kernel_words_at((void *)(object.place + offset));
    return shown_word(object, offset) >> offset % sizeof(__u64) * 8;
}

/* 0 if it is not in memory. */
static __always_inline __u64 view_word_at(struct user_view *view, __u64 address, bool is_direct)
{
    struct shown word = view_open(view, address, sizeof(__u64), is_direct);

    return word.place ? shown_word(word, 0) : 0;
}

/* The same, for the rarer places. */
static __always_inline __u64 view_read_word(struct user_view *view, __u64 address)
{
    struct shown word = view_open_slowly(view, address, sizeof(__u64));

    return word.place ? shown_word(word, 0) : 0;
}
