/* Where a missing page is, which only shows before the kernel has brought it back. */
#pragma once

#include "page_tables.h"
#include "waits.h"

#include <linux/magic.h>

#define XARRAY_TAG_MASK 0x3
#define XARRAY_VALUE 0x1
#define XARRAY_INTERNAL 0x2
#define XARRAY_LEAST_NODE 4096 /* an internal entry below this names the slot that holds its large entry */
#define XARRAY_MAX_HEIGHT 9

/* A process that never had a swap entry is on no list of such, and one that NUMA never scanned has no hint.
 */
static __always_inline bool may_have_hidden_pages(struct mm_struct *mm)
{
    if (bpf_core_field_exists(mm->numa_scan_offset) && (mm->numa_scan_offset || mm->numa_scan_seq))
        return true;
    return !bpf_core_field_exists(mm->mmlist) || mm->mmlist.next != &mm->mmlist;
}

__noinline int hidden_page_evidence(__u64 address)
{
    struct page_table_entry entry = {};

    if (!page_table_entry_at(&entry, address))
        return EVIDENCE_UNCERTAIN;
    if (!entry.value || entry_is_present(&entry))
        return 0;
    if (entry_is_numa_hint(&entry))
        return EVIDENCE_NUMA_HINT;
    return entry_swap_type(&entry) < FIRST_SPECIAL_SWAP_TYPE ? EVIDENCE_SWAP_ENTRY : EVIDENCE_UNCERTAIN;
}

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

/* Shared memory keeps a swap entry in its page cache, and none in page tables. */
__noinline int memory_file_evidence(const struct fault_state *fault)
{
    if (!fault)
        return 0;
    struct vm_area_struct *vma = vma_at(fault->address);
    if (!vma || !BPF_CORE_READ(vma, vm_ops) || userfaultfd_handles(vma, fault))
        return 0;
    struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);
    if (!inode || BPF_CORE_READ(inode, i_sb, s_magic) != TMPFS_MAGIC)
        return 0;
    __u64 index =
        BPF_CORE_READ(vma, vm_pgoff) + ((fault->address - BPF_CORE_READ(vma, vm_start)) >> PAGE_SHIFT);
    return page_cache_entry((__u64)inode, index) & XARRAY_VALUE ? EVIDENCE_SWAP_ENTRY : 0;
}

static __always_inline __u16 missing_page_evidence(struct thread *thread, struct task_struct *task)
{
    __u16 evidence = may_have_hidden_pages(task->mm) ? hidden_page_evidence(thread->fault.address) : 0;

    if (evidence)
        return evidence;
    if (thread->fault.flags & FAULT_NO_DETAIL)
        return EVIDENCE_MAY_BE_IN_SWAP;
    struct thread *leader = task->pid == task->tgid ? thread : thread_find(task->group_leader);
    return leader && leader->process.maps_memory_file ? memory_file_evidence(&thread->fault) : 0;
}
