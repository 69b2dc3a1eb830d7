/*
 * Finds the file behind a read whose system call does not name it: one through io_uring or AIO, or any call
 * of a 32-bit program, whose calls have other numbers.
 */
#pragma once

#include "mapping_lock.h"
#include "thread_state.h"

#define MOST_DESCRIPTORS_SEARCHED 4096

struct inode___locked {
    struct rw_semaphore i_rwsem;
} __attribute__((preserve_access_index));

static __always_inline bool is_indirect_call(struct task_struct *task, struct pt_regs *regs)
{
    __u64 call = call_number(regs);

    return task->flags & PF_IO_WORKER || is_32_bit(regs) || call == __NR_io_uring_enter ||
           call == __NR_io_submit;
}

/* A write adds pages to the page cache too, but only while it holds the file's lock. */
static __always_inline bool is_writing_to(struct inode *inode)
{
    __u64 owner = BPF_CORE_READ((struct inode___locked *)inode, i_rwsem.owner.counter);

    return !(owner & RWSEM_READER_OWNED) && (owner & ~RWSEM_FLAGS) == bpf_get_current_task();
}

struct descriptor_search {
    struct file **files;
    struct inode *inode;
    struct file *found;
    __u32 count;
    __u32 descriptor;
};

static long try_descriptor(__u32 tried __attribute__((unused)), struct descriptor_search *search)
{
    struct file *file = (void *)read_kernel_word(search->files + search->descriptor);

    if (file && BPF_CORE_READ(file, f_inode) == search->inode) {
        search->found = file;
        return 1;
    }
    search->descriptor = (search->descriptor + 1) % search->count;
    return 0;
}

/* One of the task's open files that has this inode, or 0. The search starts where the last one ended. */
__noinline __u64 open_file_of_inode(struct file_state *state, __u64 inode)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct descriptor_search search = {BPF_CORE_READ(table, fd), (void *)inode, NULL,
                                       BPF_CORE_READ(table, max_fds), 0};

    if (!state || !search.count)
        return 0;
    search.descriptor = state->descriptor % search.count;
    bpf_loop(MIN(search.count, MOST_DESCRIPTORS_SEARCHED), try_descriptor, &search, 0);
    state->descriptor = search.descriptor;
    return (__u64)search.found;
}
