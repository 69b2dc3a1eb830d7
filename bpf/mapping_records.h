/* Describes one mapping in a record: its range, its kind, and its file's identity and path. */
#pragma once

#include "file_copies.h"
#include "python_version.h"
#include "threads.h"

#include <linux/magic.h>

#define RECENT_FILE_BITS 12 /* two files that share a place wake the daemon at each use */
#define FILE_WAKEUP_INTERVAL_NS 500000000
#define KNOWN_PATH_NS 1000000000 /* a folder above the file may be renamed */
#define MOUNT_NAMESPACE_INTERNAL ((void *)-22)

struct recent {
    __u64 key;
    __u64 time;
};

/* The program files that were in use lately, which the daemon therefore holds open. */
static struct recent recent_files[1 << RECENT_FILE_BITS];

/* The paths that the daemon remembers for this CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, KNOWN_PATHS);
    __type(key, __u32);
    __type(value, struct recent);
} known_paths SEC(".maps");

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
__noinline __u64 path_as_opened(__u64 file_address)
{
    struct file *file = (void *)file_address;
    struct path *path = (void *)file + bpf_core_field_offset(struct file, f_path);

    if (!bpf_core_type_exists(struct backing_file) || !bpf_core_field_exists(struct backing_file, user_path))
        return (__u64)path;
    struct mount *mount = mount_of(BPF_CORE_READ(path, mnt));
    struct dentry *dentry = BPF_CORE_READ(path, dentry);
    if (BPF_CORE_READ(mount, mnt_ns) != MOUNT_NAMESPACE_INTERNAL || BPF_CORE_READ(dentry, d_parent) == dentry)
        return (__u64)path;
    struct path *opened = (void *)file + bpf_core_field_offset(struct backing_file, user_path);
    return (__u64)(BPF_CORE_READ(opened, dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC ? opened : path);
}

/* Walking a path is most of a description's cost, and short processes map the same few files. */
static __always_inline bool path_is_known(struct mapping_record *record, const struct path_walk *walk)
{
    struct dentry *dentry = walk->dentry;
    __u64 key = ((__u64)dentry ^ record->file.inode) * GOLDEN_RATIO;

    key = (key ^ key >> 32 ^ (__u64)walk->mount ^ record->file.generation) * GOLDEN_RATIO;
    key = (key ^ key >> 32 ^ (__u64)walk->root) * GOLDEN_RATIO;
    key = (key ^ key >> 32 ^ (__u64)BPF_CORE_READ(dentry, d_parent)) * GOLDEN_RATIO;
    key = (key ^ key >> 32 ^ BPF_CORE_READ(dentry, d_name.hash_len)) * GOLDEN_RATIO;

    __u32 slot = (key >> 32) % KNOWN_PATHS;
    struct recent *known = bpf_map_lookup_elem(&known_paths, &slot);
    if (!known)
        return false;
    record->path_slot = slot + 1;
    if (known->key == key && record->head.time - known->time < KNOWN_PATH_NS)
        return true;
    *known = (struct recent){key, record->head.time};
    return false;
}

/* Fills in the identity and the kind of the file in the scratch's mapping record. */
__noinline int describe_file(struct scratch *scratch, __u64 file_address)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct file *file = (void *)file_address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct super_block *filesystem = BPF_CORE_READ(inode, i_sb);

    if (!scratch)
        return 0;
    struct mapping_record *record = &scratch->mapping;
    record->file =
        (struct file_identity){BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_size), modified_ns(inode),
                               BPF_CORE_READ(filesystem, s_dev), BPF_CORE_READ(inode, i_generation)};
    record->uid = BPF_CORE_READ(task, real_cred, uid.val);
    record->head.flags |= MAPPING_FILE | (BPF_CORE_READ(inode, i_nlink) ? 0 : MAPPING_DELETED);
    if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK) != FILE_TYPE_REGULAR)
        record->head.flags |= MAPPING_DEVICE;
    else if (BPF_CORE_READ(filesystem, s_magic) == TMPFS_MAGIC)
        record->head.flags |= MAPPING_MEMORY_FILE;
    if (record->head.flags & MAPPING_EXEC)
        record->visible_parent = visible_pid_of((__u64)BPF_CORE_READ(task, real_parent));
    return 0;
}

__noinline int describe_path(struct scratch *scratch, __u64 path_address)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct fs_struct *fs = BPF_CORE_READ(task, fs);
    struct path *path = (void *)path_address;

    if (!scratch)
        return 0;
    struct mapping_record *record = &scratch->mapping;
    struct path_walk walk = {scratch,
                             BPF_CORE_READ(path, dentry),
                             mount_of(BPF_CORE_READ(path, mnt)),
                             BPF_CORE_READ(fs, root.dentry),
                             mount_of(BPF_CORE_READ(fs, root.mnt)),
                             0,
                             false};
    /* Only one program may use the known paths, or their records could overtake each other. */
    if (record->head.detail == CALL_FAULT && path_is_known(record, &walk)) {
        record->head.flags |= MAPPING_KNOWN_PATH;
        return 0;
    }
    scratch->path_size = 0;
    bpf_loop(PATH_MAX_DEPTH, file_path_step, &walk, 0);
    record->path_size = path_finish(scratch, scratch->mapping_path);
    record->root_size = walk.size_below_root ? record->path_size - walk.size_below_root : 0;
    record->head.flags |= walk.complete ? 0 : MAPPING_PATHLESS;
    return 0;
}

/* Fills in the flags and the file origin of the scratch's mapping record. Returns its file, or 0. */
__noinline __u64 describe_memory(struct scratch *scratch, __u64 vma_address)
{
    struct vm_area_struct *vma = (void *)vma_address;
    struct mm_struct *mm = BPF_CORE_READ(vma, vm_mm);
    __u64 start = BPF_CORE_READ(vma, vm_start), end = BPF_CORE_READ(vma, vm_end);
    __u64 flags = BPF_CORE_READ(vma, vm_flags), file = (__u64)BPF_CORE_READ(vma, vm_file);

    if (!scratch)
        return 0;
    struct mapping_record *record = &scratch->mapping;
    record->head.flags = (flags & VM_ACCESS) | (flags & VM_MAYSHARE ? MAPPING_SHARED : 0) |
                         (flags & VM_HUGETLB ? MAPPING_HUGETLB : 0) |
                         (flags & (VM_IO | VM_PFNMAP) ? MAPPING_DEVICE : 0);
    record->file_origin = start - (BPF_CORE_READ(vma, vm_pgoff) << PAGE_SHIFT);
    /* A private mapping of /dev/zero keeps its file but is anonymous, as having no operations shows. */
    if (!BPF_CORE_READ(vma, vm_ops)) {
        if (BPF_CORE_READ(mm, start_stack) - start < end - start)
            record->head.flags |= MAPPING_STACK;
        else if (start < BPF_CORE_READ(mm, brk) && end > BPF_CORE_READ(mm, start_brk))
            record->head.flags |= MAPPING_HEAP;
    } else if (!file) {
        record->head.flags |= start == (__u64)BPF_CORE_READ(mm, context.vdso) ? MAPPING_VDSO : MAPPING_DEVICE;
    } else {
        return file;
    }
    return 0;
}

static __always_inline struct recent *recent_file(__u64 key)
{
    return &recent_files[key * GOLDEN_RATIO >> (64 - RECENT_FILE_BITS)];
}

static __always_inline __s64 file_unused_ns(__u64 key, __u64 now)
{
    return recent_file(key)->key == key ? (__s64)(now - recent_file(key)->time) : FILE_WAKEUP_INTERVAL_NS;
}

static __always_inline bool file_was_recent(__u64 inode, __u64 modified, __u64 now)
{
    return file_unused_ns(inode ^ modified, now) < FILE_WAKEUP_INTERVAL_NS;
}

/* Notes a use of a program file. True if the daemon should open it now, before its process can exit. */
static __always_inline bool file_is_news(__u64 inode, __u64 modified, __u64 now)
{
    __s64 unused_ns = file_unused_ns(inode ^ modified, now);

    if (unused_ns >= FILE_WAKEUP_INTERVAL_NS / 4) /* All CPUs share this, so it is seldom written. */
        *recent_file(inode ^ modified) = (struct recent){inode ^ modified, now};
    return unused_ns >= FILE_WAKEUP_INTERVAL_NS;
}

/* Fills in all of the scratch's mapping record but its head, its range and `visible_pid`. */
static __always_inline void describe_vma(struct scratch *scratch, __u64 vma)
{
    const struct mapping_record *record = &scratch->mapping;
    __u64 file = describe_memory(scratch, vma);

    if (!file)
        return;
    describe_file(scratch, file);
    if (settings.stacks && record->head.flags & MAPPING_EXEC)
        note_python_by_name(file);
    /* A rescan mostly finds old processes, and after an upgrade many of those have deleted files. */
    if (record->head.flags & MAPPING_EXEC && record->head.detail != CALL_RESCAN &&
        !file_was_recent(record->file.inode, record->file.modified_ns, record->head.time))
        copy_file_if_fleeting(scratch, file);
    describe_path(scratch, path_as_opened(file));
}

/* Sends the scratch's mapping record. False if the ring is full. */
__noinline int send_mapping(struct scratch *scratch)
{
    struct ring ring;

    if (!scratch || !ring_open(&ring))
        return false;
    struct mapping_record *record = &scratch->mapping;
    if ((record->head.flags & (MAPPING_FILE | MAPPING_EXEC)) == (MAPPING_FILE | MAPPING_EXEC) &&
        file_is_news(record->file.inode, record->file.modified_ns, record->head.time))
        ring.cpu->bytes_since_wakeup = settings.ring_size;
    __u64 path_size = record->path_size;
    OPAQUE(path_size);
    if (ring_send(&ring, record, sizeof(*record) + (path_size & (RECORD_PATH_SIZE - 1))))
        return true;

    __u32 slot = record->path_slot - 1;
    struct recent *known = bpf_map_lookup_elem(&known_paths, &slot);
    if (known)
        known->key = 0;
    return false;
}
