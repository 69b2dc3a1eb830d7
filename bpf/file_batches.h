/* Sends the thread's record of a file's pages. Readahead adds many folios in a row, which share one record.
 */
#pragma once

#include "page_cache.h"
#include "rings.h"
#include "thread_state.h"

#define FAULT_AROUND_BYTES 65536

/* Only then does a hook see every call, and may afford a record for each read(). */
static __always_inline bool sees_copies(void)
{
    return settings.timing && !settings.from_locks && !is_sampling();
}

__noinline __u32 hash_of_inode(__u64 inode_address)
{
    struct inode *inode = (void *)inode_address;

    return inode_hash(BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_sb, s_dev),
                      BPF_CORE_READ(inode, i_generation));
}

__noinline int send_file_pages(struct thread *thread, __u64 now)
{
    struct ring ring;

    if (!thread || !ring_open(&ring))
        return 0;
    struct file_pages_record *record = &thread->file.record;
    record->head.type = RECORD_FILE_PAGES;
    record->head.time = now ?: record_clock();
    if (!ring_has_room_for_detail(&ring, sizeof(*record)) || !ring_send(&ring, record, sizeof(*record)))
        __sync_fetch_and_add(&ring.cpu->lost_file_records, 1);
    record->page_count = 0;
    return 0;
}

/* At a fault's end, a context switch or an exit. `now` may be 0 if the caller has not read the clock. */
static __always_inline void finish_file_batch(struct thread *thread, __u64 now)
{
    if (settings.timing && thread->file.record.page_count && !thread->file.is_being_updated)
        send_file_pages(thread, now);
}

static __always_inline void begin_file_record(struct thread *thread, enum file_event event, __u32 file,
                                              __u64 first_page)
{
    struct file_pages_record *record = &thread->file.record;

    if (record->page_count)
        send_file_pages(thread, 0);
    record->head = (struct record){.detail = event, .tid = bpf_get_current_pid_tgid()};
    record->first_page = first_page;
    record->file = file;
    thread->file.inode = 0;
}

/*
 * For a fault on a file that ends `now`, with no batch open. From Linux 6.18, a fault maps the whole of any
 * large folio that its window meets, so far more than the window's pages can be used without another fault.
 */
__noinline int send_large_folios(struct thread *thread, __u64 now)
{
    struct vm_area_struct *vma = thread ? vma_at(thread->fault.address) : NULL;

    if (!thread || !vma || thread->file.is_being_updated)
        return 0;
    __u64 inode = (__u64)BPF_CORE_READ(vma, vm_file, f_inode), start = BPF_CORE_READ(vma, vm_start);
    __u64 window = MAX(thread->fault.address & ~(FAULT_AROUND_BYTES - 1ULL), start);
    __u64 first = BPF_CORE_READ(vma, vm_pgoff) + ((window - start) >> PAGE_SHIFT);
    __u64 last = first + (FAULT_AROUND_BYTES >> PAGE_SHIFT) - 1;
    __u64 low = first & ~(folio_pages(page_cache_entry(inode, first)) - 1ULL);
    __u64 high = last | (folio_pages(page_cache_entry(inode, last)) - 1ULL);

    if (low == first && high == last)
        return 0;
    begin_file_record(thread, FILE_FOLIO_MAPPED, hash_of_inode(inode), low);
    thread->file.record.page_count = high + 1 - low;
    return send_file_pages(thread, now);
}
