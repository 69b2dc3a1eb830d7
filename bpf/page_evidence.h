/*
 * Finds what a fault did to its page, by looking at the page table before and after. That takes no hook on
 * allocations, and it shows only pages that the process really got. The daemon works out the cause.
 */
#pragma once

#include "known_mappings.h"
#include "mapping_lock.h"
#include "page_cache.h"

#define USERFAULTFD_SHORTEST_NS 3000

static __always_inline bool numa_has_scanned(struct mm_struct *mm)
{
    return bpf_core_field_exists(mm->numa_scan_offset) && (mm->numa_scan_offset || mm->numa_scan_seq);
}

/* A process that never had a swap entry is on no list of such. */
static __always_inline bool may_have_hidden_pages(struct mm_struct *mm)
{
    return numa_has_scanned(mm) || !bpf_core_field_exists(mm->mmlist) || mm->mmlist.next != &mm->mmlist;
}

static __always_inline bool userfaultfd_handles(struct vm_area_struct *vma, const struct fault_state *fault)
{
    __u64 modes = fault->error_code & ACCESS_PRESENT ? VM_UFFD_WP : VM_UFFD_MISSING | VM_UFFD_MINOR;

    return (BPF_CORE_READ(vma, vm_flags) & modes) && bpf_core_field_exists(vma->vm_userfaultfd_ctx) &&
           BPF_CORE_READ(vma, vm_userfaultfd_ctx.ctx);
}

/* What the task has asked of block devices; 0 where the kernel does not count it. */
static __always_inline __u64 disk_read_bytes(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return bpf_core_field_exists(task->ioac.read_bytes) ? task->ioac.read_bytes : 0;
}

/* The entry of the other half of the aligned block of 2 << order pages that holds `entry`. */
static __always_inline struct page_table_entry buddy_entry(const struct page_table_entry *entry, __u64 order)
{
    return (struct page_table_entry){read_kernel_word((void *)(entry->place ^ sizeof(__u64) << order)),
                                     PAGE_SHIFT, 0};
}

/* The kernel gives anonymous memory several pages at once only in an aligned block that has none yet. */
__noinline __u32 free_order_around(const struct page_table_entry *entry)
{
    __u32 order = 0;

    if (!entry || entry->shift != PAGE_SHIFT)
        return LEVEL_BITS;
    while (order < LEVEL_BITS && !buddy_entry(entry, order).value)
        order++;
    return order;
}

/* The pages that a new small entry came with, in a block that was free up to `free_order`. */
__noinline __u32 new_folio_pages(const struct page_table_entry *entry, __u32 free_order)
{
    __u32 order = 0;

    for (; entry && order < LEVEL_BITS && order < free_order; order++) {
        struct page_table_entry buddy = buddy_entry(entry, order);

        if (!entry_is_present(&buddy) || entry_frame(&buddy) != (entry_frame(entry) ^ PAGE_SIZE << order))
            break;
    }
    return 1U << order;
}

/* Shared memory keeps a swap entry in its page cache. A page from fallocate is zeroed only at its first use.
 */
__noinline int look_at_memory_file(struct fault_state *fault)
{
    struct vm_area_struct *vma = fault ? vma_at(fault->address) : NULL;

    if (!fault || !vma || userfaultfd_handles(vma, fault))
        return 0;
    __u64 cached = page_cache_entry_at(vma, fault->address);
    if (cached & XARRAY_VALUE)
        fault->evidence |= EVIDENCE_SWAP_ENTRY;
    else
        fault->page_is_new = !cached || !folio_has(cached, PG_uptodate);
    return 0;
}

/* For an entry that maps nothing just now. Others than these two belong to a page that is moving or
 * splitting. */
static __always_inline __u16 hidden_page_evidence(const struct page_table_entry *entry)
{
    if (entry_is_numa_hint(entry)) /* Other monitors of accesses hide pages in the same way. */
        return numa_has_scanned(bpf_get_current_task_btf()->mm) ? EVIDENCE_NUMA_HINT : EVIDENCE_UNCERTAIN;
    return entry_swap_type(entry) < FIRST_SPECIAL_SWAP_TYPE ? EVIDENCE_SWAP_ENTRY : EVIDENCE_UNCERTAIN;
}

/*
 * khugepaged and MADV_COLLAPSE take a page table away, under the mapping lock, while they join its pages.
 * mbind empties each entry for a moment as it moves the page.
 */
__noinline int may_be_moving_pages(bool has_page_table)
{
    struct task_struct *writer = mapping_lock_writer();

    if (!writer)
        return false;
    __s16 call = call_of_task(writer);
    if (has_page_table)
        return call == __NR_mbind;
    return BPF_CORE_READ(writer, flags) & PF_KTHREAD || call == __NR_madvise || call == __NR_process_madvise;
}

/* If `is_late`, the kernel has been at work on the fault for a while, and may have served it. */
__noinline int look_before(struct thread *thread, bool is_late)
{
    if (!thread)
        return 0;
    struct fault_state *fault = &thread->fault;
    struct page_table_entry *entry = &fault->entry_before;
    __u64 mapping = fault_mapping_flags(thread);
    bool was_missing = !(fault->error_code & ACCESS_PRESENT);

    fault->has_looked = true;
    fault->page_is_new = false;
    fault->may_be_moving = false;
    fault->free_order = 0;
    if (!page_table_entry_at(entry, fault->address)) {
        *entry = (struct page_table_entry){};
        fault->evidence |= EVIDENCE_UNCERTAIN;
        return 0;
    }
    if (entry_is_present(entry) && is_late && (was_missing || entry_is_writable(entry))) {
        fault->evidence |= !was_missing || mapping & MAPPING_MEMORY_FILE ? EVIDENCE_TOO_LATE : 0;
        *entry = (struct page_table_entry){0, HUGE_PAGE_SHIFT, 0};
    } else if (entry_is_present(entry)) {
        /* Another thread has mapped it, or it was only away for a moment. */
        fault->evidence |= was_missing && !(mapping & MAPPING_FILE) ? EVIDENCE_UNCERTAIN : 0;
    } else if (entry->value) {
        fault->evidence |= hidden_page_evidence(entry);
    } else if (!was_missing) {
        fault->evidence |= EVIDENCE_UNCERTAIN;
    } else if (mapping & MAPPING_MEMORY_FILE) {
        look_at_memory_file(fault);
    } else if (!(mapping & MAPPING_FILE)) {
        fault->free_order = free_order_around(entry);
        fault->may_be_moving = may_be_moving_pages(entry->shift == PAGE_SHIFT);
    }
    if (fault->evidence & EVIDENCE_SWAP_ENTRY)
        fault->read_bytes_before = disk_read_bytes();
    return 0;
}

static __always_inline __u64 frame_at(const struct page_table_entry *entry, __u64 address)
{
    return entry_frame(entry) + (address & ((1ULL << entry->shift) - 1));
}

static __always_inline __u32 entry_pages(const struct page_table_entry *entry)
{
    return 1U << (entry->shift - PAGE_SHIFT);
}

/* For a page that was there before: was it copied or moved? */
static __always_inline __u32 pages_replaced(struct fault_state *fault, const struct page_table_entry *after,
                                            __u64 mapping)
{
    const struct page_table_entry *before = &fault->entry_before;

    if (!entry_is_present(after)) {
        fault->evidence |= fault->evidence & EVIDENCE_NUMA_HINT ? 0 : EVIDENCE_TOO_LATE;
        return 0;
    }
    if (frame_at(before, fault->address) == frame_at(after, fault->address))
        return 0;
    /* In anonymous memory only the zero page is special. Older kernels split the huge one into small ones. */
    __u64 old = before->shift > after->shift ? buddy_entry(after, 0).value : before->value;
    if (old & ENTRY_SPECIAL && !(mapping & MAPPING_FILE))
        fault->evidence |= EVIDENCE_ZEROED;
    return entry_pages(after);
}

static __always_inline __u32 anonymous_pages(struct thread *thread, const struct page_table_entry *after)
{
    struct fault_state *fault = &thread->fault;
    bool writes = fault->error_code & ACCESS_WRITE;

    /* The entry of a page that starts to move is empty for a moment, and then says so. */
    if (!entry_is_present(after) && after->value && !(fault->evidence & EVIDENCE_UNTIMED))
        fault->evidence |= EVIDENCE_UNCERTAIN;
    if (!entry_is_present(after) && fault->may_be_moving) /* It is on its way again. */
        fault->evidence |= EVIDENCE_UNCERTAIN;
    if (!entry_is_present(after) || !entry_is_writable(after))
        return writes;
    /* A read maps the zero page. So this one met a page that the kernel had taken away to move it. */
    if (!writes && !(fault->error_code & ACCESS_UNSURE) && !(fault_mapping_flags(thread) & MAPPING_HUGETLB))
        fault->evidence |= EVIDENCE_UNCERTAIN;
    if (fault->may_be_moving && (after->shift != PAGE_SHIFT || fault->entry_before.shift == PAGE_SHIFT))
        fault->evidence |= EVIDENCE_UNCERTAIN;
    return after->shift == PAGE_SHIFT ? new_folio_pages(after, fault->free_order) : entry_pages(after);
}

/* A hole is read from nowhere, and compressed swap from memory. */
static __always_inline __u32 pages_from_disk(const struct fault_state *fault)
{
    return PAGE_UP(disk_read_bytes() - fault->read_bytes_before) >> PAGE_SHIFT;
}

static __always_inline __u32 file_pages(struct fault_state *fault, const struct page_table_entry *after,
                                        __u64 mapping)
{
    bool is_copy = !(mapping & MAPPING_SHARED) && (fault->error_code & ACCESS_WRITE ||
                                                   (entry_is_present(after) && entry_is_writable(after)));

    if (is_copy) {
        fault->evidence |= EVIDENCE_COPIED;
        return entry_is_present(after) ? entry_pages(after) : 1;
    }
    if (fault->page_is_new)
        return 1;
    __u32 from_disk = fault->added_pages && fault->reads_from_disk ? pages_from_disk(fault) : ~0U;
    return MIN(fault->added_pages, from_disk);
}

/*
 * A handler can answer before the thread has gone to sleep. Every missing anonymous page is its to serve; of
 * the other faults that it asked for, we cannot tell.
 */
__noinline int userfaultfd_evidence(const struct fault_state *fault)
{
    struct vm_area_struct *vma = fault ? vma_at(fault->address) : NULL;

    if (!fault || !vma || !userfaultfd_handles(vma, fault))
        return 0;
    return fault->error_code & ACCESS_PRESENT || BPF_CORE_READ(vma, vm_ops) ? EVIDENCE_UNCERTAIN
                                                                            : EVIDENCE_USERFAULTFD;
}

__noinline __u32 cached_folio_pages(__u64 address)
{
    struct vm_area_struct *vma = vma_at(address);

    return vma ? folio_pages(page_cache_entry_at(vma, address)) : 1;
}

__noinline int compare_entries(struct thread *thread, struct fault_end_record *end)
{
    if (!thread || !end)
        return 0;
    struct fault_state *fault = &thread->fault;
    struct page_table_entry after = fault->entry_before;
    __u64 mapping = fault_mapping_flags(thread);
    bool is_timed = !(fault->evidence & EVIDENCE_UNTIMED),
         was_missing = !(fault->error_code & ACCESS_PRESENT);

    /* A page table outlasts a fault that does not wait. */
    if (after.shift == PAGE_SHIFT && is_timed && !thread->waits.has_waited)
        after.value = read_kernel_word((void *)after.place);
    else if (!page_table_entry_at(&after, fault->address))
        after.value = 0;
    if (entry_is_present(&after) && after.shift > PAGE_SHIFT)
        fault->evidence |= EVIDENCE_HUGE;

    if (fault->evidence & EVIDENCE_SWAP_ENTRY)
        end->pages = end->head.detail == OUTCOME_MAJOR ? pages_from_disk(fault) ?: 1 : 0;
    else if (!was_missing || fault->evidence & EVIDENCE_NUMA_HINT)
        end->pages = pages_replaced(fault, &after, mapping);
    else if (entry_is_present(&fault->entry_before))
        end->pages = 0;
    else if (mapping & MAPPING_FILE && !(mapping & MAPPING_HUGETLB))
        end->pages = file_pages(fault, &after, mapping);
    else if (!(mapping & (MAPPING_DEVICE | MAPPING_VDSO)))
        end->pages = anonymous_pages(thread, &after);
    return 0;
}

/*
 * Sets the evidence and the pages of a fault that has succeeded. The steps do not call each other, since a
 * whole chain of BPF functions has only 512 bytes of stack.
 */
static __always_inline void look_after(struct thread *thread, struct fault_end_record *end)
{
    struct fault_state *fault = &thread->fault;

    compare_entries(thread, end);
    if (fault->page_is_new && fault_mapping_flags(thread) & MAPPING_SHARED)
        end->pages = cached_folio_pages(fault->address);
    if ((end->duration >= USERFAULTFD_SHORTEST_NS || fault->evidence & EVIDENCE_UNTIMED) &&
        !(fault->error_code & ACCESS_PRESENT && end->pages) &&
        !(fault->evidence & (EVIDENCE_SWAP_ENTRY | EVIDENCE_NUMA_HINT | EVIDENCE_USERFAULTFD)))
        fault->evidence |= userfaultfd_evidence(fault);
}
