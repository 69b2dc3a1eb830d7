/* What the BPF programs tell the daemon, and the settings that it gives them. */
#pragma once

#include <linux/types.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* mixes bits for hashing */
#define RECORD_COMM_SIZE 16
#define RECORD_PATH_SIZE 2048
#define RECORD_MAX_PID_LEVELS 8
#define RECORD_MAX_KERNEL_FRAMES 48
#define RECORD_REGISTER_COUNT 7 /* in the order of enum unwind_register */

enum record_type {
    RECORD_PADDING, /* fills the rest of a lane's block */
    RECORD_FAULT,
    RECORD_FAULT_WITH_STACK,
    RECORD_FAULT_WAITS, /* a fault whose detail was skipped is slow, and will get an end after all */
    RECORD_FAULT_END,
    RECORD_STACK_BYTES,
    RECORD_KERNEL_STACK,
    RECORD_THREAD,
    RECORD_EXIT,
    RECORD_CALL,
    RECORD_MAPPING,
    RECORD_HYPERCALL,
    RECORD_GUEST_FAULT,
};

struct record {
    __u8 type;   /* enum record_type */
    __u8 detail; /* each type says what this holds */
    __u16 flags;
    __u32 tid;  /* in the initial PID namespace, as are all IDs unless they say otherwise */
    __u64 time; /* CLOCK_MONOTONIC */
};

/* A fault's error code: x86's, and two bits of our own for when the kernel gives none. */
#define ACCESS_PRESENT 0x1
#define ACCESS_WRITE 0x2
#define ACCESS_UNSURE \
    0x8 /* a read or a write; with ACCESS_WRITE, a write that the kernel may take for a read */
#define ACCESS_FETCH 0x10
#define ACCESS_NO_CAUSE 0x80 /* the page may have been there all along */

#define FAULT_IN_KERNEL 0x1
#define FAULT_WITHOUT_USER_STACK 0x2 /* its kernel frames are its whole stack */
#define FAULT_NO_DETAIL 0x4          /* by the budget: no stack, and no end unless it is major or slow */
#define FAULT_LATE_STACK 0x8         /* no new fault: the stack of the skipped one that is ending */

/* detail: the low bits of the error code. */
struct fault_record {
    struct record head;
    __u64 ip;
    __u64 address;
};

/*
 * Each CPU keeps a shadow of the stack pages that it last sent, and the daemon a mirror of it, so only what
 * changed travels. A segment's highest page goes into its first shadow page, the next lower into the second.
 */
#define SHADOW_PAGE_SHIFT 12 /* whatever the size of real pages */
#define SHADOW_PAGE_SIZE (1UL << SHADOW_PAGE_SHIFT)
#define SHADOW_STACK_PAGES 72
#define SHADOW_SIGNAL_PAGES 8
#define SHADOW_CALL_STACK_PAGES 24
#define SHADOW_CALL_START (SHADOW_STACK_PAGES + SHADOW_SIGNAL_PAGES)
#define SHADOW_PAGES (SHADOW_CALL_START + SHADOW_CALL_STACK_PAGES + SHADOW_SIGNAL_PAGES)

struct stack_segment {
    __u64 low;
    __u32 size;     /* 0: there is none */
    __u32 low_page; /* the shadow page that holds `low` */
};

struct user_stack {
    __u64 ip; /* 0: the thread has no user stack, or it could not be sent */
    __u64 registers[RECORD_REGISTER_COUNT];
    struct stack_segment segments[2]; /* the ordinary stack, and the signal stack if that is in use */
};

struct stack_fault_record {
    struct fault_record fault;
    struct user_stack stack;
};

/* detail: the shadow page. flags: the offset in it. The bytes follow. */
struct stack_bytes_record {
    struct record head;
};

/* Precedes its fault. detail: the number of frames. */
struct kernel_stack_record {
    struct record head;
    __u64 ips[RECORD_MAX_KERNEL_FRAMES];
};

enum fault_outcome {
    OUTCOME_MINOR = 1,
    OUTCOME_MAJOR,
    OUTCOME_SIGNAL,
    OUTCOME_UNFINISHED, /* the kernel never counted it: an error, or a signal came first */
    OUTCOME_UNSEEN,     /* it succeeded, but its end was missed */
};

#define EVIDENCE_ZEROED 0x1     /* it allocated a zeroed page */
#define EVIDENCE_HUGE 0x2       /* a huge page maps the address now */
#define EVIDENCE_SWAP_ENTRY 0x4 /* the page was in swap, or in the swap cache */
#define EVIDENCE_NUMA_HINT 0x8  /* the page-table entry was a NUMA hint */
#define EVIDENCE_USERFAULTFD 0x10
#define EVIDENCE_UNCERTAIN 0x20      /* swap and NUMA could not be ruled out, or the page was migrating */
#define EVIDENCE_MAY_BE_IN_SWAP 0x40 /* if it is shared memory: the budget kept us from looking */

enum record_wait { /* in the order of enum fault_wait */
    RECORD_WAIT_NONE,
    RECORD_WAIT_IO,
    RECORD_WAIT_RECLAIM,
    RECORD_WAIT_COMPACTION,
    RECORD_WAIT_MAPPING_LOCK,
    RECORD_WAIT_USERFAULTFD,
    RECORD_WAIT_CPU,
    RECORD_WAIT_WRITEBACK,
    RECORD_WAIT_OTHER,
    RECORD_WAIT_COUNT,
};

/* Ends the thread's last fault. detail: enum fault_outcome. flags: evidence. */
struct fault_end_record {
    struct record head;
    __u64 duration;
    __u32 pages;       /* allocated for the process or the page cache */
    __s16 lock_holder; /* the system call of whoever held the mapping lock, or -1 */
    __u8 wait;         /* enum record_wait: the longest */
    __u8 wait_share;   /* of the duration, in 255ths */
};

struct namespace_ids {
    __u32 namespace; /* its inode */
    __u32 pid;
    __u32 tid;
};

#define THREAD_INHERITS_MAPPINGS 0x1
#define THREAD_PROCESS_IS_NEW 0x2 /* its fork or exec was seen */
#define THREAD_HAS_SIBLINGS 0x4
#define THREAD_IS_PROTECTED 0x8   /* setuid, setgid, with capabilities, or not dumpable */
#define THREAD_HAS_NO_MEMORY 0x10 /* it is exiting, so whether it was dumpable is not known */

/* Precedes a thread's other records, and comes again when any of it changes. The cgroup's path follows. */
struct thread_record {
    struct record head; /* detail: the number of `ids` */
    __u64 started;      /* the process's fork or exec; with `pid`, its identity */
    __u64 cpu_ns;       /* the process's exited threads and this one */
    __u64 memory_limit_pages;
    __u32 pid;
    __u32 forked_by; /* a thread, in the first record of a new process */
    __u32 uid;
    __u32 path_size;
    char comm[RECORD_COMM_SIZE];
    char name[RECORD_COMM_SIZE];
    struct namespace_ids ids[RECORD_MAX_PID_LEVELS];
};

/* detail: 1 for a process's last thread. */
struct exit_record {
    struct record head;
    __u64 cpu_ns;
    char name[RECORD_COMM_SIZE];
};

enum record_call {
    CALL_OTHER, /* only reports untraced faults */
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MREMAP,
    CALL_MPROTECT,
    CALL_BRK,
    CALL_MADVISE,
    CALL_RESCAN, /* no call: the whole address space is being described */
};

/* A finished system call. detail: enum record_call. The mappings that it changed follow. */
struct call_record {
    struct record head;
    __u64 start; /* what it gave back; for brk, the whole heap as it is now */
    __u64 end;
    __u64 duration;
    __u32 untraced_minor;
    __u32 untraced_major;
    struct user_stack stack;
};

struct file_identity {
    __u64 inode;
    __u64 size;
    __u64 modified_ns;
    __u32 device;
    __u32 generation;
};

#define MAPPING_READ 0x1
#define MAPPING_WRITE 0x2
#define MAPPING_EXEC 0x4
#define MAPPING_SHARED 0x8
#define MAPPING_FILE 0x10
#define MAPPING_STACK 0x20
#define MAPPING_HEAP 0x40
#define MAPPING_VDSO 0x80
#define MAPPING_MEMORY_FILE 0x100 /* tmpfs, memfd or shared anonymous memory */
#define MAPPING_HUGETLB 0x200
#define MAPPING_DEVICE 0x400   /* its driver, not the page cache, serves its faults */
#define MAPPING_PATHLESS 0x800 /* the path is only a name: the file is in no mounted folder */
#define MAPPING_DELETED 0x1000

/* Nothing is mapped from `gap_start` to `start`, and this from there to `end`. detail: enum record_call. */
struct mapping_record {
    struct record head;
    __u64 gap_start;
    __u64 start;
    __u64 end;
    __u64 file_origin; /* the address that file offset 0 would have */
    struct file_identity file;
    __u32 visible_pid; /* as the daemon sees it, or 0 */
    __u32 visible_parent;
    __u32 path_size; /* the path follows, from the mount namespace's root */
    __u32 root_size; /* how much of it is the process's own root */
    __u32 uid;       /* the process's real user */
    __u32 padding;
};

enum record_loss { /* in the order of enum loss_kind */
    RECORD_LOSS_FAULTS,
    RECORD_LOSS_HYPERCALLS,
    RECORD_LOSS_GUEST_FAULTS,
    RECORD_LOSS_COUNT,
};

#define SITE_BUCKETS 1024 /* for each CPU, to count faults by site */

/* A lane is a ring of these. It holds faults and their ends, and no record crosses from one to the next. */
#define LANE_BLOCK_SIZE 4096
#define LANE_UNIT sizeof(struct fault_record)

/* One for each CPU, on cache lines of its own. The daemon maps these. */
struct cpu_state {
    __u64 lane_head; /* bytes ever written */
    __u64 last_time;
    __u64 bytes_since_wakeup;
    __u64 paid_until; /* see bpf/budget.h */
    __u64 rare_paid_until;
    __u64 detail_ns;
    __u64 lost[RECORD_LOSS_COUNT];
    __u64 lost_threads; /* that could not be marked as watched */
    __u64 lane_tail
        __attribute__((aligned(128))); /* bytes ever read; the only field that the daemon writes */
};

struct shared_state {
    __u64 epoch;           /* rises when a thread may have something to say again */
    __u64 rescans;         /* rises when every process must describe its mappings again */
    __u64 direct_map;      /* where the kernel maps physical memory; 0 if unknown */
    __u32 top_level_shift; /* of page tables */
    __u32 swap_type_shift;
    __u64 module_loads;
    __u64 budget_factor; /* nanoseconds that pay for one of detail; 0 never samples */
};

struct capture_settings {
    __u64 sample_page; /* the daemon's: it holds its own address inverted, and allows no access */
    __u32 target_pid;  /* as the daemon sees it; 0 for any */
    __u32 pid_namespace;
    __u32 ring_size;
    __u8 in_cgroup;
    __u8 from_exec;
    __u8 timing;
    __u8 stacks;
    __u8 from_event; /* faults come from the software perf event, not from tracepoints */
    __u8 page_shift;
    __u8 from_locks; /* calls are seen at the mapping lock, not at each system call */
    __u8 madvise_skips_lock;
    __u8 direct_reads; /* see bpf/reads.h */
};
