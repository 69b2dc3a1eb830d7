/*
 * Tells the daemon which pages of which files a thread reads into the page cache. With no budget to keep, it
 * also tells of the uses that a fault's address does not show.
 */
#pragma once

#include "file_batches.h"
#include "indirect_reads.h"
#include "mapping_records.h"
#include "memory_pool.h"
#include "page_cache.h"

#define MOST_BYTES_A_RECORD (1ULL << 40)
#define MOST_PAGES_A_BATCH 65536

/* Has a bit for the inode_hash() of each file that a watched thread has read. */
static __u8 files_read[4096];

static __always_inline bool copies_from_file(__u64 call)
{
    return call == __NR_read || call == __NR_pread64 || call == __NR_readv || call == __NR_preadv ||
           call == __NR_preadv2;
}

static __always_inline bool may_populate(__u64 call)
{
    return call == __NR_mmap || call == __NR_madvise || call == __NR_mlock || call == __NR_mlock2;
}

static __always_inline bool is_regular(struct inode *inode)
{
    return (BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK) == FILE_TYPE_REGULAR;
}

__noinline __u64 file_of_descriptor(__u32 fd)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);

    return fd < BPF_CORE_READ(table, max_fds) ? read_kernel_word(BPF_CORE_READ(table, fd) + fd) : 0;
}

__noinline __u64 file_mapped_at(__u64 address)
{
    struct vm_area_struct *vma = vma_at(address);

    return (__u64)BPF_CORE_READ(vma, vm_file);
}

/* The file that the current system call reads; 0 if it is no such call. A write adds pages too. */
static __always_inline __u64 file_of_call(struct pt_regs *regs, __u64 call)
{
    __u64 first = regs->REG_ARGUMENT_1, second = regs->REG_ARGUMENT_2, fifth = regs->REG_ARGUMENT_5;

    if (copies_from_file(call) || call == __NR_readahead || call == __NR_fadvise64 || call == __NR_splice ||
        call == __NR_copy_file_range)
        return file_of_descriptor(first);
    if (call == __NR_sendfile || call == __NR_mmap)
        return file_of_descriptor(call == __NR_mmap ? fifth : second);
    return may_populate(call) ? file_mapped_at(untagged(first)) : 0;
}

/* A file of overlayfs has no pages of its own, and takes the size of the one underneath. */
__noinline int file_has_inode(__u64 file_address, __u64 inode_address)
{
    struct file *file = (void *)file_address;
    struct inode *inode = (void *)inode_address, *own = BPF_CORE_READ(file, f_inode);

    return own == inode || (BPF_CORE_READ(own, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC &&
                            BPF_CORE_READ(own, i_size) == BPF_CORE_READ(inode, i_size));
}

/* Makes sure that the daemon has the name of the file of the thread's next record. */
static __always_inline void name_file(struct thread *thread, __u64 file, __u32 slot)
{
    struct file_state *state = &thread->file;
    struct scratch *scratch = scratch_of(slot);
    struct ring ring;

    if (!scratch || !ring_open(&ring) || state->named == state->record.file)
        return;
    struct mapping_record *record = &scratch->mapping;
    *record = (struct mapping_record){.head = {RECORD_FILE, 0, 0, state->record.head.tid, record_clock()},
                                      .start = state->record.file};
    describe_file(scratch, file);
    describe_path(scratch, path_as_opened(file));

    __u64 size = record->path_size;
    OPAQUE(size);
    size = sizeof(*record) + (size & (RECORD_PATH_SIZE - 1));
    if (ring_has_room_for_detail(&ring, size) && ring_send(&ring, record, size))
        state->named = state->record.file;
}

static __always_inline bool continues_batch(const struct file_state *state, struct folio *folio,
                                            struct inode *inode)
{
    return state->record.page_count && state->record.page_count < MOST_PAGES_A_BATCH &&
           state->inode == (__u64)inode &&
           state->record.first_page + state->record.page_count == BPF_CORE_READ(folio, index);
}

static __always_inline void start_batch(struct thread *thread, struct folio *folio, bool in_fault)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 inode = (__u64)BPF_CORE_READ(folio, mapping, host), call = call_number(regs), now = record_clock();
    bool is_indirect = !in_fault && is_indirect_call(task, regs);

    thread->file.inode = 0;
    if (is_indirect && is_writing_to((void *)inode))
        return;
    __u64 file = in_fault      ? file_mapped_at(thread->fault.address)
                 : is_indirect ? open_file_of_inode(&thread->file, inode)
                               : file_of_call(regs, call);
    __u32 hash = hash_of_inode(inode);
    bool is_named = file_has_inode(file, inode);
    enum file_event event = in_fault                                                  ? FILE_READ_BY_FAULT
                            : !is_indirect && copies_from_file(call) && sees_copies() ? FILE_READ_FOR_COPY
                                                                                      : FILE_READ_BY_CALL;

    /* An exec reads its program's head through no descriptor, and io_uring may keep a file without one. */
    if ((!is_named && !is_indirect && !is_in_exec(task)) || !thread_announce(thread, now, SLOT_FILE))
        return;
    begin_file_record(thread, event, hash, BPF_CORE_READ(folio, index));
    if (is_named)
        name_file(thread, file, SLOT_FILE);
    describe_pool(&thread->file.record.pool);
    thread->file.inode = inode;
    files_read[hash / 8 % sizeof(files_read)] |= 1 << hash % 8;
    count_time_since(now);
}

/* For a folio of a regular file that the current thread has just added to the page cache. */
__noinline int note_file_read(struct thread *thread, __u64 folio_address, bool in_fault)
{
    struct folio *folio = (void *)folio_address;

    if (!thread)
        return 0;
    struct file_state *state = &thread->file;
    state->is_being_updated = true; /* If this program is preempted, the context switch must not send. */
    KEEP_ORDER();
    if (!continues_batch(state, folio, BPF_CORE_READ(folio, mapping, host)))
        start_batch(thread, folio, in_fault);
    if (state->inode) {
        __u32 pages = folio_pages(folio_address);

        state->record.page_count += pages;
        state->record.head.flags = MAX(state->record.head.flags, MIN(pages, 1U << 15));
    }
    KEEP_ORDER();
    state->is_being_updated = false;
    return 0;
}

/* Whether the current task may be reading into the page cache in a system call. */
static __always_inline bool may_read_in_call(struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 call = call_number(regs);

    if (!task->mm || task->flags & PF_KTHREAD)
        return false;
    return is_indirect_call(task, regs) || (!(task->flags & PF_USER_WORKER) && call != __NR_write &&
                                            call != __NR_pwrite64 && call != __NR_writev);
}

/* The files of proc and sysfs have no pages, and those of tmpfs are on no disk. */
static __always_inline bool is_cached_from_disk(struct inode *inode)
{
    __u64 filesystem = BPF_CORE_READ(inode, i_sb, s_magic);

    return is_regular(inode) && filesystem != TMPFS_MAGIC &&
           (filesystem == OVERLAYFS_SUPER_MAGIC || BPF_CORE_READ(inode, i_mapping, nrpages));
}

/* What a finished system call has used of a file, in bytes. */
struct file_use {
    __u64 file;
    __u64 offset;
    __u64 size;
};

static __always_inline void find_copied(struct file_use *use, struct pt_regs *regs, __u64 call, __u64 result)
{
    struct file *file = (void *)file_of_descriptor(regs->REG_ARGUMENT_1);
    __u64 offset = regs->REG_ARGUMENT_4;

    if (call == __NR_read || call == __NR_readv || offset == ~0ULL)
        offset = BPF_CORE_READ(file, f_pos) - result;
    *use = (struct file_use){BPF_CORE_READ(file, f_flags) & OPENED_DIRECT ? 0 : (__u64)file, offset, result};
}

static __always_inline void find_populated(struct file_use *use, __u64 address, __u64 size)
{
    struct vm_area_struct *vma = vma_at(address);
    __u64 start = BPF_CORE_READ(vma, vm_start), left = BPF_CORE_READ(vma, vm_end) - address;

    *use = (struct file_use){(__u64)BPF_CORE_READ(vma, vm_file),
                             (BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT) + address - start, MIN(size, left)};
}

/* For a call that has copied from a file or populated a mapping, whether or not it found its pages cached. */
__noinline int note_use_by_call(struct thread *thread, __u64 result)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 call = call_number(regs), first = untagged(regs->REG_ARGUMENT_1);
    bool copies = copies_from_file(call);
    struct file_use use = {};

    if (copies)
        find_copied(&use, regs, call, result);
    else
        find_populated(&use, call == __NR_mmap ? result : first, regs->REG_ARGUMENT_2);

    struct file *file = (void *)use.file;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    if (!thread || !use.size || !is_cached_from_disk(inode) ||
        !thread_announce(thread, record_clock(), SLOT_CALL))
        return 0;
    thread->file.is_being_updated = true;
    KEEP_ORDER();
    struct file_pages_record *record = &thread->file.record;
    __u8 event = copies ? FILE_COPIED : FILE_POPULATED;
    __u32 hash = hash_of_inode((__u64)inode);
    __u64 first_page = use.offset >> PAGE_SHIFT;
    __u64 end_page = PAGE_UP(use.offset + MIN(use.size, MOST_BYTES_A_RECORD)) >> PAGE_SHIFT;
    /* Calls that go through a file in order share a record. */
    if (!record->page_count || record->head.detail != event || record->file != hash ||
        first_page - record->first_page > record->page_count || record->page_count >= MOST_PAGES_A_BATCH) {
        begin_file_record(thread, event, hash, first_page);
        name_file(thread, use.file, SLOT_CALL);
    }
    record->page_count = MAX(record->page_count, end_page - record->first_page);
    KEEP_ORDER();
    thread->file.is_being_updated = false;
    return 0;
}

/* Reclaim takes pages in anybody's time, so they are known by their file. */
SEC("tp_btf/mm_filemap_delete_from_page_cache")
int timing_page_cache_delete(__u64 *arguments)
{
    struct ring ring;

    count_hook_run();
    if (!(bpf_get_current_task_btf()->flags & PF_MEMALLOC))
        return 0;
    struct folio *folio = (void *)plain_address((void *)arguments[0]);
    struct file_pages_record record = {{RECORD_FILE_PAGES, FILE_EVICTED, 0, 0, 0},
                                       BPF_CORE_READ(folio, index),
                                       folio_pages((__u64)folio),
                                       hash_of_inode((__u64)BPF_CORE_READ(folio, mapping, host)),
                                       {}};
    __u64 sampled = sampled_member(record.first_page >> SAMPLE_GROUP_SHIFT, record.file, SAMPLE_GROUP_SHIFT);

    if (sampled - record.first_page >= record.page_count ||
        !(files_read[record.file / 8 % sizeof(files_read)] >> record.file % 8 & 1) || !ring_open(&ring) ||
        !ring_has_room_for_detail(&ring, sizeof(record)))
        return 0;
    record.head.time = record_clock();
    ring_send(&ring, &record, sizeof(record));
    return 0;
}
