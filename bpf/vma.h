/*
 * Finds mappings in the kernel's own tree, without its lock. bpf_find_vma() costs an interrupt when called
 * from a fault, fails while another thread holds the lock, and cannot find the next mapping.
 */
#pragma once

#include "reads.h"

#define ADDRESS_LIMIT (1ULL << 57)
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_REGULAR 0100000
#define MAPLE_NODE_MASK 0xffULL
#define MAPLE_TYPE(entry) ((entry) >> 3 & 0xf)
#define MAPLE_LEAF 1
#define MAPLE_ARANGE 3
#define MAPLE_PIVOTS 15
#define MAPLE_ARANGE_PIVOTS 9
#define PIVOTS_A_READ 4
#define MAPLE_MAX_HEIGHT 8
#define VMA_ATTEMPTS 4

struct maple_cursor {
    __u64 entry;
    __u64 last; /* the highest address that `entry` covers */
};

/* Steps from a node to the entry in it that covers `address`. */
__noinline int maple_descend(struct maple_cursor *cursor, __u64 address)
{
    __u64 pivots[PIVOTS_A_READ] = {};

    if (!cursor)
        return 0;
    void *node = (void *)(cursor->entry & ~MAPLE_NODE_MASK);
    bool is_arange = MAPLE_TYPE(cursor->entry) == MAPLE_ARANGE;
    __u32 count = is_arange ? MAPLE_ARANGE_PIVOTS : MAPLE_PIVOTS, index = 0;

    for (; index < count; index++) {
        void *place = node + bpf_core_field_offset(struct maple_range_64, pivot) + index * sizeof(__u64);

        if (!settings.direct_reads && index % PIVOTS_A_READ == 0)
            bpf_probe_read_kernel(pivots, sizeof(pivots), place);
        __u64 pivot = settings.direct_reads ? read_kernel_word(place) : pivots[index % PIVOTS_A_READ];
        if (pivot >= address)
            cursor->last = pivot;
        if (pivot >= address || (index && !pivot)) /* A zero after the first ends a node that is not full. */
            break;
    }
    node += is_arange ? bpf_core_field_offset(struct maple_arange_64, slot)
                      : bpf_core_field_offset(struct maple_range_64, slot);
    cursor->entry = read_kernel_word(node + index * sizeof(void *));
    return 0;
}

/* Leaves the cursor on the mapping or gap that covers `address`. False if the tree was changing. */
__noinline int maple_seek(struct maple_cursor *cursor, __u64 mm_address, __u64 address)
{
    struct mm_struct *mm = (void *)mm_address;

    if (!cursor)
        return false;
    cursor->entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
    cursor->last = ~0ULL;
    if (!cursor->entry)
        return true;
    for (int height = 0; height < MAPLE_MAX_HEIGHT; height++) {
        bool is_leaf = MAPLE_TYPE(cursor->entry) == MAPLE_LEAF;

        maple_descend(cursor, address);
        if (!is_leaf)
            continue;
        struct vm_area_struct *vma = (void *)cursor->entry;
        return !vma || (BPF_CORE_READ(vma, vm_mm) == mm && BPF_CORE_READ(vma, vm_start) <= address &&
                        BPF_CORE_READ(vma, vm_end) == cursor->last + 1);
    }
    return false;
}

static __always_inline bool vma_seek(struct maple_cursor *cursor, __u64 mm, __u64 address)
{
    for (int attempt = 0; attempt < VMA_ATTEMPTS; attempt++)
        if (maple_seek(cursor, mm, address))
            return true;
    return false;
}

/* As a plain number, which global functions can take. */
static __always_inline __u64 current_mm(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();

    return (__u64)BPF_CORE_READ(task, mm);
}

/* The current task's mapping at `address`, or NULL. */
static __always_inline struct vm_area_struct *vma_at(__u64 address)
{
    struct maple_cursor cursor = {};

    return vma_seek(&cursor, current_mm(), address) ? (void *)cursor.entry : NULL;
}

static __always_inline __u64 modified_ns(struct inode *inode)
{
    struct inode___6_1 *oldest = (void *)inode;
    struct inode___6_7 *older = (void *)inode;

    if (bpf_core_field_exists(oldest->i_mtime))
        return BPF_CORE_READ(oldest, i_mtime.tv_sec) * 1000000000ULL + BPF_CORE_READ(oldest, i_mtime.tv_nsec);
    if (bpf_core_field_exists(older->__i_mtime))
        return BPF_CORE_READ(older, __i_mtime.tv_sec) * 1000000000ULL +
               BPF_CORE_READ(older, __i_mtime.tv_nsec);
    return BPF_CORE_READ(inode, i_mtime_sec) * 1000000000ULL + BPF_CORE_READ(inode, i_mtime_nsec);
}

static __always_inline __u64 changed_seconds(struct inode *inode)
{
    struct inode___6_1 *oldest = (void *)inode;
    struct inode___6_7 *older = (void *)inode;

    if (bpf_core_field_exists(oldest->i_ctime))
        return BPF_CORE_READ(oldest, i_ctime.tv_sec);
    if (bpf_core_field_exists(older->__i_ctime))
        return BPF_CORE_READ(older, __i_ctime.tv_sec);
    return BPF_CORE_READ(inode, i_ctime_sec);
}

/* Stays the same for as long as a file's contents do. 0 for NULL. */
__noinline __u64 file_hash(__u64 file_address)
{
    struct file *file = (void *)file_address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);

    if (!inode)
        return 0;
    __u64 hash =
        (BPF_CORE_READ(inode, i_ino) ^ (__u64)BPF_CORE_READ(inode, i_sb, s_dev) << 32) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32 ^ modified_ns(inode)) * GOLDEN_RATIO;
    return (hash ^ hash >> 32 ^ BPF_CORE_READ(inode, i_generation)) * GOLDEN_RATIO | 1;
}
