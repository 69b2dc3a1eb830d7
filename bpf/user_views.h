/*
 * Reads small objects of the current process, for walks that follow many pointers. Where the kernel's memory
 * can be read directly, an object is read where it lies, which costs a fraction of a copy.
 */
#pragma once

#include "page_tables.h"

#define VIEW_SIZE 256

/* It shows one object at a time. */
struct user_view {
    __u64 start;         /* with direct reads: the kernel's address of the object */
    __u64 copy_address;  /* and of `copy` */
    __u64 page, mapped;  /* the last page that was looked up, and the kernel's address of it */
    __u64 address_limit; /* pointers are untrusted, and page tables also map the kernel */
    __u8 copy[VIEW_SIZE + sizeof(__u64)];
};

static __always_inline void view_begin(struct user_view *view)
{
    if (settings.direct_reads && !view->copy_address)
        view->copy_address = plain_address(view->copy);
    view->page = view->mapped = 0;
    view->address_limit = bpf_get_current_task_btf()->mm->task_size;
}

/* The kernel's address of the page that holds `address`, even if NUMA balancing hides it. Else 0. */
static __always_inline __u64 mapped_page(const struct user_view *view, __u64 address)
{
    const struct shared_state *state = shared_state();

    if (!state || !state->direct_map || address >= view->address_limit)
        return 0;
    struct page_table_entry entry = {.shift = state->top_level_shift};
    follow_tables(&entry, current_page_table(), state->direct_map, address);
    __u64 within = address & ((1ULL << entry.shift) - 1) & ~(PAGE_SIZE - 1), page = 0;
    if (entry_is_present(&entry))
        page = present_page_address(&entry, state->direct_map);
    else if (entry_is_numa_hint(&entry))
        page = hidden_page_address(&entry, state->direct_map);
    return page ? page + within : 0;
}

/* Shows `size` bytes, at most VIEW_SIZE. False if they are not in memory. */
__noinline int view_open(struct user_view *view, __u64 address, __u64 size)
{
    __u64 offset = address & (PAGE_SIZE - 1);

    if (!view || size > VIEW_SIZE)
        return false;
    view->start = view->copy_address;
    if (!settings.direct_reads || offset + size > PAGE_SIZE) {
        bool is_copied = bpf_probe_read_user(view->copy, size, (void *)address) == 0;

        if (is_copied || offset + size > PAGE_SIZE)
            return is_copied;
    }
    if (view->page != address - offset) {
        view->page = address - offset;
        view->mapped = mapped_page(view, address);
    }
    view->start = view->mapped + offset;
    if (settings.direct_reads)
        return view->mapped || (view->start = view->copy_address,
                                bpf_probe_read_user(view->copy, size, (void *)address) == 0);
    return view->mapped && bpf_probe_read_kernel(view->copy, size, (void *)view->start) == 0;
}

static __always_inline __u64 view_word(const struct user_view *view, __u8 offset)
{
    if (settings.direct_reads)
        return *kernel_words_at((void *)(view->start + offset));
    return ((const __u64 *)view->copy)[offset / sizeof(__u64)];
}

/* For a field of up to a word, which the caller narrows to its type. */
static __always_inline __u64 view_field(const struct user_view *view, __u8 offset)
{
    return view_word(view, offset & -sizeof(__u64)) >> offset % sizeof(__u64) * 8;
}

/* 0 if it is not in memory. */
static __always_inline __u64 view_read_word(struct user_view *view, __u64 address)
{
    return view_open(view, address, sizeof(__u64)) ? view_word(view, 0) : 0;
}
