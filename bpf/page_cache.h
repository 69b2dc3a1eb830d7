/* Reads the page cache: what it holds at a place in a file, and how large that is. */
#pragma once

#include "arch.h"
#include "vma.h"

#define XARRAY_TAG_MASK 0x3
#define XARRAY_VALUE 0x1
#define XARRAY_INTERNAL 0x2
#define XARRAY_LEAST_NODE 4096 /* an internal entry below this names the slot that holds its large entry */
#define XARRAY_MAX_HEIGHT 9

static __always_inline bool is_xarray_node(__u64 entry)
{
    return (entry & XARRAY_TAG_MASK) == XARRAY_INTERNAL && entry > XARRAY_LEAST_NODE;
}

__noinline __u64 page_cache_entry(__u64 inode_address, __u64 index)
{
    struct inode *inode = (void *)inode_address;
    __u64 entry = (__u64)BPF_CORE_READ(inode, i_mapping, i_pages.xa_head);

    if (!is_xarray_node(entry))
        return index ? 0 : entry;
    for (int height = 0; height < XARRAY_MAX_HEIGHT && is_xarray_node(entry); height++) {
        struct xa_node *node = (void *)(entry - XARRAY_INTERNAL);
        void *slots = (void *)node + bpf_core_field_offset(struct xa_node, slots);
        __u64 slot = index >> BPF_CORE_READ(node, shift),
              count = bpf_core_field_size(node->slots) / sizeof(void *);

        if (height == 0 && slot >= count)
            return 0;
        entry = read_kernel_word(slots + (slot & (count - 1)) * sizeof(void *));
        if ((entry & XARRAY_TAG_MASK) == XARRAY_INTERNAL && entry >> 2 < count)
            entry = read_kernel_word(slots + (entry >> 2) * sizeof(void *));
    }
    return entry;
}

static __always_inline __u64 page_index_at(struct vm_area_struct *vma, __u64 address)
{
    return BPF_CORE_READ(vma, vm_pgoff) + ((address - BPF_CORE_READ(vma, vm_start)) >> PAGE_SHIFT);
}

/* What the page cache holds for an address in a mapping of a file: 0, a folio, or a value. */
static __always_inline __u64 page_cache_entry_at(struct vm_area_struct *vma, __u64 address)
{
    return page_cache_entry((__u64)BPF_CORE_READ(vma, vm_file, f_inode), page_index_at(vma, address));
}

/* A folio starts with its flags. */
#define folio_has(folio, flag) \
    (read_kernel_word((void *)(folio)) >> bpf_core_enum_value(enum pageflags, flag) & 1)

static __always_inline __u32 folio_pages(__u64 folio)
{
    struct folio___6_1 *older = (void *)folio;
    struct folio *newer = (void *)folio;

    if (!folio || folio & XARRAY_TAG_MASK || !folio_has(folio, PG_head))
        return 1;
    if (bpf_core_field_exists(older->_folio_order))
        return 1U << (BPF_CORE_READ(older, _folio_order) & 0x1f);
    return 1U << (BPF_CORE_READ(newer, _flags_1) & 0x1f);
}
