/* The kernel types that we read. libbpf relocates each field, so the build needs no kernel's headers. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Newer libbpf replaces it with an expression that is no constant. */
#undef offsetof
#define offsetof(type, member) __builtin_offsetof(type, member)

#define VM_ACCESS 0x7
#define VM_MAYSHARE 0x80
#define VM_GROWSDOWN 0x100
#define VM_UFFD_MISSING 0x200
#define VM_PFNMAP 0x400
#define VM_UFFD_WP 0x1000
#define VM_IO 0x4000
#define VM_HUGETLB 0x400000
#define VM_UFFD_MINOR (3ULL << 37 | 1ULL << 41) /* its bit has moved */

#define MMF_DUMPABLE_MASK 0x3
#define MMF_DISABLE_THP (1 << 24)

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_DUMPCORE 0x200
#define PF_MEMALLOC 0x800
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000

#define TASK_DEAD 0x80
#define FS_REQUIRES_DEV 0x1
#ifdef __TARGET_ARCH_arm64
#define OPENED_DIRECT 0200000
#else
#define OPENED_DIRECT 040000
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;
typedef struct {
    long counter;
} atomic_long_t;
typedef struct {
    __u32 val;
} kuid_t;

struct list_head {
    struct list_head *next;
};
struct rw_semaphore {
    atomic_long_t owner;
};
struct maple_tree {
    void *ma_root;
};
struct maple_range_64 {
    unsigned long pivot[15];
    void *slot[16];
};
struct maple_arange_64 {
    unsigned long pivot[9];
    void *slot[10];
};
typedef struct {
    void *vdso;
} mm_context_t;

struct mm_struct {
    struct maple_tree mm_mt;
    void *pgd;
    struct rw_semaphore mmap_lock;
    struct list_head mmlist;
    unsigned long start_brk, brk, start_code, start_stack, total_vm, exec_vm, numa_scan_offset, task_size;
    unsigned long arg_start, arg_end, env_start, env_end;
    int numa_scan_seq, mm_lock_seq;
    struct file *exe_file;
    mm_context_t context;
    unsigned long flags;
};
struct mm_struct___6_14 {
    struct {
        unsigned int sequence;
    } mm_lock_seq;
};
struct mm_struct___6_18 {
    struct {
        unsigned long __mm_flags[1];
    } flags;
};

struct timespec64 {
    __s64 tv_sec;
    long tv_nsec;
};
struct file_system_type {
    int fs_flags;
};
struct super_block {
    struct file_system_type *s_type;
    __u32 s_dev;
    unsigned long s_magic;
};

struct xa_node {
    unsigned char shift;
    void *slots[64];
};
struct xarray {
    void *xa_head;
};
struct address_space {
    struct inode *host;
    struct xarray i_pages;
    unsigned long nrpages;
};
struct page {
    struct address_space *mapping;
};
struct folio {
    struct address_space *mapping;
    unsigned long index, _flags_1;
};
struct folio___6_1 {
    unsigned char _folio_order;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    unsigned int i_nlink;
    __s64 i_size;
    __s64 i_mtime_sec, i_ctime_sec;
    __u32 i_mtime_nsec;
    __u32 i_generation;
    struct super_block *i_sb;
    struct address_space *i_mapping;
};
struct inode___6_1 {
    struct timespec64 i_mtime, i_ctime;
};
struct inode___6_7 {
    struct timespec64 __i_mtime, __i_ctime;
};

struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};
struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct super_block *d_sb;
};
struct vfsmount {
    struct dentry *mnt_root;
};
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    void *mnt_ns;
};
struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};
struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_flags;
    __s64 f_pos;
};
struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct backing_file {
    struct path user_path;
};
struct fs_struct {
    struct path root;
};

struct vm_userfaultfd_ctx {
    void *ctx;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
    struct mm_struct *vm_mm;
    struct file *vm_file;
    void *vm_ops;
    struct vm_userfaultfd_ctx vm_userfaultfd_ctx;
};

struct kernfs_node {
    struct kernfs_node *__parent;
    const char *name;
    __u64 id;
};
struct kernfs_node___6_1 {
    struct kernfs_node *parent;
};
struct cgroup {
    struct kernfs_node *kn;
};
struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};
struct css_set {
    struct cgroup *dfl_cgrp;
    void *subsys[1];
};
struct page_counter {
    atomic_long_t usage;
    unsigned long max, high;
    struct page_counter *parent;
};
struct mem_cgroup {
    struct page_counter memory;
};

struct ns_common {
    unsigned int inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct user_namespace {
    int level;
};
struct cred {
    kuid_t uid, euid, suid, gid, egid, sgid;
    struct {
        __u64 bits;
    } cap_permitted;
    struct user_namespace *user_ns;
};
struct task_exec_state {
    enum task_dumpable {
        TASK_DUMPABLE_OWNER = 1
    } dumpable;
};
struct time_namespace {
    struct {
        struct timespec64 monotonic;
    } offsets;
};
struct nsproxy {
    struct time_namespace *time_ns;
};
struct task_io_accounting {
    __u64 read_bytes;
};
struct signal_struct {
    atomic_t live;
    unsigned long long sum_sched_runtime;
    unsigned long maxrss;
    struct mm_struct *oom_mm;
};
struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct {
    unsigned int __state, flags;
    unsigned int in_execve : 1, in_iowait : 1;
    int pid, tgid, pagefault_disabled;
    unsigned long min_flt, maj_flt, nvcsw, sas_ss_sp, sas_ss_size;
    __u64 start_time, self_exec_id;
    char comm[16];
    void *stack, *robust_list;
    struct bpf_local_storage *bpf_storage;
    struct completion *vfork_done;
    struct nsproxy *nsproxy;
    struct task_io_accounting ioac;
    struct mm_struct *mm;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    const struct cred *real_cred;
    struct task_exec_state *exec_state;
    struct fs_struct *fs;
    struct files_struct *files;
    struct css_set *cgroups;
    struct signal_struct *signal;
    struct sched_entity se;
};

struct task_struct___6_18 {
    struct mm_struct___6_18 *mm;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

enum pageflags {
    PG_uptodate,
    PG_head
};

enum cgroup_subsys_id {
    memory_cgrp_id
};

static __always_inline bool is_in_exec(struct task_struct *task)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf picks one of the macro's four sizes */
    return BPF_CORE_READ_BITFIELD(task, in_execve);
}

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define KEEP_ORDER() asm volatile("" ::: "memory")

/* Keeps the compiler from rewriting a bounds check into a form that the verifier cannot follow. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

/* What a bpf_loop() callback returns: 1 to stop, 0 to go on. From version 18, clang turns `!function()` into
 * an XOR, whose range the verifier cannot bound. */
#define STOP_LOOP_IF(condition) \
    ({ \
        long stops = (condition); \
        OPAQUE(stops); \
        stops & 1; \
    })
