/* Tells the daemon what is mapped in a range now. State, not history: a late or repeated account does no
 * harm. */
#pragma once

#include "threads.h"
#include "vma.h"

#include <linux/magic.h>

#define ADDRESS_LIMIT (1ULL << 57)
#define MAPPINGS_PER_SCAN 4096 /* bounds the time with interrupts off; the next fault goes on */
#define RECENT_FILES 256
#define FILE_WAKEUP_INTERVAL_NS 500000000
#define MOUNT_NAMESPACE_INTERNAL ((void *)-22)
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_REGULAR 0100000

/* When the daemon was last woken to open a program file, before its process can exit or delete it. */
struct {
    __u64 key;
    __u64 time;
} recent_files[RECENT_FILES];

struct path_walk {
    struct scratch *scratch;
    struct dentry *dentry;
    struct mount *mount;
    struct dentry *root;
    struct mount *root_mount;
    __u32 size_below_root;
    bool complete;
};

static __always_inline struct mount *mount_of(struct vfsmount *vfsmount)
{
    return (void *)vfsmount - bpf_core_field_offset(struct mount, mnt);
}

static long file_path_step(__u32 index __attribute__((unused)), struct path_walk *walk)
{
    struct dentry *dentry = walk->dentry;
    struct mount *mount = walk->mount;

    if (dentry == walk->root && mount == walk->root_mount)
        walk->size_below_root = walk->scratch->path_size;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = BPF_CORE_READ(mount, mnt_parent);
        walk->complete = walk->mount == mount;
        return walk->complete;
    }
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    if (walk->dentry == dentry && walk->scratch->path_size)
        return true;
    return STOP_LOOP_IF(!path_prepend(walk->scratch, (__u64)BPF_CORE_READ(dentry, d_name.name)) ||
                        walk->dentry == dentry);
}

/* overlayfs maps the file underneath, which newer kernels keep beside the path that the process opened. */
static __always_inline struct path *path_as_opened(struct file *file)
{
    struct path *path = (void *)file + bpf_core_field_offset(struct file, f_path);

    if (!bpf_core_type_exists(struct backing_file) || !bpf_core_field_exists(struct backing_file, user_path))
        return path;
    struct mount *mount = mount_of(BPF_CORE_READ(path, mnt));
    struct dentry *dentry = BPF_CORE_READ(path, dentry);
    if (BPF_CORE_READ(mount, mnt_ns) != MOUNT_NAMESPACE_INTERNAL || BPF_CORE_READ(dentry, d_parent) == dentry)
        return path;
    struct path *opened = (void *)file + bpf_core_field_offset(struct backing_file, user_path);
    return BPF_CORE_READ(opened, dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC ? opened : path;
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

/* Fills in the file's part of the scratch's mapping record. */
__noinline int describe_file(struct scratch *scratch, __u64 file_address)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct file *file = (void *)file_address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct super_block *filesystem = BPF_CORE_READ(inode, i_sb);
    struct fs_struct *fs = BPF_CORE_READ(task, fs);
    struct path *path = path_as_opened(file);

    if (!scratch)
        return 0;
    struct path_walk walk = {scratch,
                             BPF_CORE_READ(path, dentry),
                             mount_of(BPF_CORE_READ(path, mnt)),
                             BPF_CORE_READ(fs, root.dentry),
                             mount_of(BPF_CORE_READ(fs, root.mnt)),
                             0,
                             false};
    scratch->path_size = 0;
    bpf_loop(PATH_MAX_DEPTH, file_path_step, &walk, 0);

    struct mapping_record *record = &scratch->mapping;
    record->path_size = path_finish(scratch, scratch->mapping_path);
    record->root_size = walk.size_below_root ? record->path_size - walk.size_below_root : 0;
    record->file =
        (struct file_identity){BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_size), modified_ns(inode),
                               BPF_CORE_READ(filesystem, s_dev), BPF_CORE_READ(inode, i_generation)};
    record->head.flags |= MAPPING_FILE | (walk.complete ? 0 : MAPPING_PATHLESS) |
                          (BPF_CORE_READ(inode, i_nlink) ? 0 : MAPPING_DELETED);
    if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK) != FILE_TYPE_REGULAR)
        record->head.flags |= MAPPING_DEVICE;
    else if (BPF_CORE_READ(filesystem, s_magic) == TMPFS_MAGIC)
        record->head.flags |= MAPPING_MEMORY_FILE;
    return 0;
}

static __always_inline int describe_vma(struct scratch *scratch, __u64 vma_address)
{
    struct vm_area_struct *vma = (void *)vma_address;
    struct mm_struct *mm = BPF_CORE_READ(vma, vm_mm);
    __u64 start = BPF_CORE_READ(vma, vm_start), end = BPF_CORE_READ(vma, vm_end);
    __u64 flags = BPF_CORE_READ(vma, vm_flags), file = (__u64)BPF_CORE_READ(vma, vm_file);

    struct mapping_record *record = &scratch->mapping;
    record->head.flags = (flags & VM_ACCESS) | (flags & VM_MAYSHARE ? MAPPING_SHARED : 0) |
                         (flags & VM_HUGETLB ? MAPPING_HUGETLB : 0) |
                         (flags & (VM_IO | VM_PFNMAP) ? MAPPING_DEVICE : 0);
    record->file_origin = start - (BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT);
    /* A private mapping of /dev/zero keeps its file but is anonymous, as having no operations shows. */
    if (BPF_CORE_READ(vma, vm_ops)) {
        if (file)
            return describe_file(scratch, file);
        record->head.flags |= start == (__u64)BPF_CORE_READ(mm, context.vdso) ? MAPPING_VDSO : MAPPING_DEVICE;
    } else if (BPF_CORE_READ(mm, start_stack) - start < end - start) {
        record->head.flags |= MAPPING_STACK;
    } else if (start < BPF_CORE_READ(mm, brk) && end > BPF_CORE_READ(mm, start_brk)) {
        record->head.flags |= MAPPING_HEAP;
    }
    return 0;
}

struct scan {
    __u64 from; /* rises as records are sent */
    __u64 end;
    __u64 time;
    __u32 visible_pid;
    __u16 call; /* enum record_call */
    __u16 slot;
};

static __always_inline bool is_news(const struct mapping_record *record)
{
    __u64 key = record->file.inode ^ record->file.modified_ns;
    __u64 index = (key * GOLDEN_RATIO) >> 56;

    if ((record->head.flags & (MAPPING_FILE | MAPPING_EXEC)) != (MAPPING_FILE | MAPPING_EXEC) ||
        (recent_files[index].key == key &&
         record->head.time - recent_files[index].time < FILE_WAKEUP_INTERVAL_NS))
        return false;
    recent_files[index].key = key;
    recent_files[index].time = record->head.time;
    return true;
}

static __always_inline void note_memory_file(void)
{
    struct thread *leader = thread_find(bpf_get_current_task_btf()->group_leader);

    if (leader)
        leader->process.maps_memory_file = true;
}

/* Sends the next gap and the mapping after it. */
__noinline int scan_next(struct scan *scan)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct maple_cursor cursor = {};
    __u64 mm = current_mm();
    struct ring ring;

    if (!scan || !ring_open(&ring))
        return false;
    struct scratch *scratch = scratch_of(scan->slot);
    __u64 start = scan->from;
    if (!scratch || !vma_seek(&cursor, mm, start))
        return false;
    if (!cursor.entry && cursor.last < scan->end - 1) {
        start = cursor.last + 1;
        if (!vma_seek(&cursor, mm, start))
            return false;
    }

    struct mapping_record *record = &scratch->mapping;
    __u64 end = MIN(cursor.last, scan->end - 1) + 1;
    *record = (struct mapping_record){
        .head = {RECORD_MAPPING, scan->call, 0, bpf_get_current_pid_tgid(), scan->time},
        .gap_start = scan->from,
        .start = cursor.entry ? start : end,
        .end = end,
        .visible_pid = scan->visible_pid,
        .uid = BPF_CORE_READ(task, real_cred, uid.val),
    };
    if (cursor.entry)
        describe_vma(scratch, cursor.entry);
    if (record->head.flags & MAPPING_MEMORY_FILE)
        note_memory_file();
    if (record->head.flags & MAPPING_EXEC)
        record->visible_parent = visible_pid_of((__u64)BPF_CORE_READ(task, real_parent));
    if (is_news(record))
        ring.cpu->bytes_since_wakeup = settings.ring_size;
    if (!ring_send(&ring, record, sizeof(*record) + (record->path_size & (RECORD_PATH_SIZE - 1))))
        return false;
    scan->from = end;
    return true;
}

static long scan_step(__u32 index __attribute__((unused)), struct scan *scan)
{
    return STOP_LOOP_IF(scan->from >= scan->end || !scan_next(scan));
}

/* True if the whole range was sent. */
static __always_inline bool scan_range(struct scan *scan)
{
    bpf_loop(MAPPINGS_PER_SCAN, scan_step, scan, 0);
    return scan->from >= scan->end;
}

__noinline int scan_mapping_at(const struct thread *thread, __u64 address, __u64 now)
{
    struct vm_area_struct *vma = vma_at(address);

    if (!thread || !vma)
        return 0;
    struct scan scan = {BPF_CORE_READ(vma, vm_start),
                        BPF_CORE_READ(vma, vm_end),
                        now,
                        thread->visible_pid,
                        CALL_OTHER,
                        SLOT_FAULT};
    return scan_next(&scan);
}

/* Makes sure that the daemon knows the current thread, and as much of its mappings as can be sent. */
__noinline int thread_catch_up(struct thread *thread, __u64 now, __u32 slot)
{
    struct shared_state *state = shared_state();

    if (!thread || !state || !thread_announce(thread, now, slot))
        return false;
    __u64 epoch = state->epoch + 1;
    struct process_state *process = process_of(bpf_get_current_task_btf(), now);
    if (!process)
        return false;

    __u64 version = process->misses + state->rescans + 1;
    struct scan scan = {process->scan_version == version ? process->scan_from : 0,
                        ADDRESS_LIMIT,
                        now,
                        thread->visible_pid,
                        CALL_RESCAN,
                        slot};
    __u64 from = scan.from;
    if (from >= ADDRESS_LIMIT || scan_range(&scan))
        thread->epoch = epoch;
    if (from < ADDRESS_LIMIT) {
        process->scan_from = scan.from;
        process->scan_version = version;
    }
    /* From a scan's first record on, the daemon trusts only as much as it has covered. */
    return scan.from != 0;
}

static __always_inline bool thread_is_current(const struct thread *thread, struct task_struct *task)
{
    struct shared_state *state = shared_state();

    return state && thread->epoch == state->epoch + 1 && thread_is_announced(thread, task);
}
