/*
 * A short program can be gone, and its file with it, before the daemon has opened that file. Nothing in BPF
 * can keep a file alive, so one that is likely to vanish is sent whole, from the page cache.
 */
#pragma once

#include "page_cache.h"
#include "page_tables.h"
#include "scratch.h"

#define ELF_MAGIC 0x464c457f
#define NEW_FILE_SECONDS 60            /* by TAI, which may be 37 s ahead of a file's times */
#define PAGE_ARRAY_ALIGNMENT (1 << 16) /* at least */

/* In the daemon, whose code is running: its page is both in the page cache and in the page tables. */
static __always_inline void find_page_array(struct shared_state *state)
{
    __u64 ip = ((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()))->REG_IP;
    struct vm_area_struct *vma = vma_at(ip);
    struct folio *folio = (void *)page_cache_entry_at(vma, ip);
    __u64 byte = resident_byte_at(ip);

    if (!byte || !folio || (__u64)folio & XARRAY_TAG_MASK)
        return;
    __u64 first_page =
        ((byte - state->direct_map) >> PAGE_SHIFT) - (page_index_at(vma, ip) - BPF_CORE_READ(folio, index));
    __u64 array = (__u64)folio - first_page * bpf_core_type_size(struct page);
    if (array % PAGE_ARRAY_ALIGNMENT == 0) /* A debugger may have put a copy in the page's place. */
        state->page_array = array;
}

static __always_inline bool folio_holds(__u64 entry, struct inode *inode, __u64 first_page, __u64 offset)
{
    struct folio *folio = (void *)entry;

    return BPF_CORE_READ(folio, mapping) == BPF_CORE_READ(inode, i_mapping) &&
           folio_has(entry, PG_uptodate) && BPF_CORE_READ(folio, index) == first_page &&
           (offset >> PAGE_SHIFT) - first_page < folio_pages(entry);
}

/* We have no hold on the folio, so it must be the file's both before and after. */
static __always_inline bool copy_from_folio(void *to, __u64 folio, struct inode *inode, __u64 offset)
{
    const struct shared_state *state = shared_state();

    if (!state || !folio || folio & XARRAY_TAG_MASK)
        return false;
    __u64 first_page = BPF_CORE_READ((struct folio *)folio, index);
    __u64 frame = (folio - state->page_array) / bpf_core_type_size(struct page);
    __u64 from = state->direct_map + ((frame - first_page) << PAGE_SHIFT) + offset;

    return folio_holds(folio, inode, first_page, offset) &&
           bpf_probe_read_kernel(to, FILE_BYTES_SIZE, (void *)from) == 0 &&
           folio_holds(folio, inode, first_page, offset);
}

static long file_copy_step(__u32 index, struct scratch **context)
{
    const struct mapping_record *mapping = &(*context)->mapping;
    __u64 offset = (__u64)index * FILE_BYTES_SIZE;
    __u64 folio = page_cache_entry((*context)->inode, offset >> PAGE_SHIFT);
    struct file_bytes_record *record = NULL;
    struct ring ring;

    if (ring_open(&ring))
        record = ring_reserve(&ring, struct file_bytes_record);
    if (!record)
        return STOP_LOOP_IF(true);
    /* On a disk, a missing page may just not have been read. */
    bool is_hole = !folio && index && mapping->head.flags & MAPPING_MEMORY_FILE;
    if (!is_hole && (!copy_from_folio(record->bytes, folio, (void *)(*context)->inode, offset) ||
                     (!index && *(__u32 *)record->bytes != ELF_MAGIC))) {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return STOP_LOOP_IF(true);
    }
    record->head = (struct record){RECORD_FILE_BYTES, is_hole, 0, mapping->head.tid, mapping->head.time};
    record->file = mapping->file;
    record->uid = mapping->uid;
    record->offset = offset;
    ring_submit(&ring, record);
    return STOP_LOOP_IF(false);
}

/*
 * For the file in the scratch's mapping record. One that has no name is sure to go with its process. A new
 * one may be built, run and removed, but is less likely to, so it gets less of the ring.
 */
__noinline int copy_file_if_fleeting(struct scratch *scratch, __u64 file)
{
    const struct shared_state *state = shared_state();
    struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
    struct ring ring;

    if (!scratch || !state || !state->page_array || !ring_open(&ring) ||
        scratch->mapping.head.flags & (MAPPING_DEVICE | MAPPING_HUGETLB))
        return 0;
    __u64 size = scratch->mapping.file.size, room = settings.ring_size / 2;
    if (!(scratch->mapping.head.flags & MAPPING_DELETED))
        room = bpf_ktime_get_tai_ns() / 1000000000 - changed_seconds(inode) < NEW_FILE_SECONDS ? room / 2 : 0;
    if (size > FILE_COPY_MAX_SIZE || bpf_ringbuf_query(ring.buffer, BPF_RB_AVAIL_DATA) + size >= room)
        return 0;
    scratch->inode = (__u64)inode;
    bpf_loop((size + FILE_BYTES_SIZE - 1) / FILE_BYTES_SIZE, file_copy_step, &scratch, 0);
    return 0;
}
