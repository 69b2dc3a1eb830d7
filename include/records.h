/* What the BPF programs tell the daemon, and the settings that it gives them. */
#pragma once

#include <linux/types.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* mixes bits for hashing */
#define RECORD_COMM_SIZE 16
#define RECORD_PATH_SIZE 2048
#define RECORD_MAX_PID_LEVELS 8
#define RECORD_MAX_KERNEL_FRAMES 48
#define RECORD_REGISTER_COUNT 18 /* in the order of enum unwind_register */
#define RECORD_GOROUTINE_SP 16   /* not a register: where a goroutine stopped. Its ip follows */

enum record_type {
    RECORD_PADDING, /* fills the rest of a block of the fault ring */
    RECORD_RUN,
    RECORD_FAULT,
    RECORD_FAULT_WITH_STACK,
    RECORD_FAULT_END,
    RECORD_STACK_BYTES,
    RECORD_KERNEL_STACK,
    RECORD_THREAD,
    RECORD_EXIT,
    RECORD_RENAME,
    RECORD_SETTING,
    RECORD_CALL,
    RECORD_MAPPING,
    RECORD_HYPERCALL,
    RECORD_GUEST_FAULT,
    RECORD_RUNTIME_CODE,
    RECORD_RUNTIME_FRAMES,
    RECORD_FILE,
    RECORD_FILE_PAGES,
    RECORD_SWAP_IN,
    RECORD_GUEST_PAGE,
    RECORD_FILE_BYTES,
};

struct record {
    __u8 type;   /* enum record_type */
    __u8 detail; /* each type says what this holds */
    __u16 flags;
    __u32 tid;  /* in the initial PID namespace, as are all IDs unless they say otherwise */
    __u64 time; /* the daemon's CLOCK_MONOTONIC */
};

/* A fault's error code: x86's, and two bits of our own for when the kernel gives none. */
#define ACCESS_PRESENT 0x1
#define ACCESS_WRITE 0x2
#define ACCESS_UNSURE \
    0x8 /* a read or a write; with ACCESS_WRITE, a write that the kernel may take for a read */
#define ACCESS_FETCH 0x10
#define ACCESS_NO_CAUSE 0x80 /* the page may have been there all along */

#define KNOWN_MAPPINGS 4 /* for each thread: those that it last described for a fault's address */

/* The flags of a fault or a run. */
#define FAULT_IN_KERNEL 0x1
#define FAULT_WITHOUT_USER_STACK 0x2 /* its kernel frames are its whole stack */
#define FAULT_WAS_COUNTED 0x4        /* no new fault: the thread's last one, from a run, was not ordinary */
#define FAULT_ON_NEXT_PAGE 0x8       /* beside the page of the thread's previous fault */
/* Which of the thread's known mappings holds the address, counted from 1; 0 if that was not found out. */
#define FAULT_MAPPING_FLAGS(number) ((number) << 4)
#define FAULT_MAPPING(flags) ((flags) >> 4 & 0x7)
/* It was drawn as a sample with a chance of one in 2 to this power. */
#define FAULT_ODDS_FLAGS(power) ((power) << 8)
#define FAULT_ODDS(flags) ((flags) >> 8 & 0xf)

/* A fault that will get an end record. detail: the low bits of the error code. */
struct fault_record {
    struct record head;
    __u64 ip;
    __u64 address;
};

/* A run's tally changes as a whole: the kernel side swaps in the next, and the daemon RUN_CLOSED. */
#define RUN_COUNT(tally) ((tally)&0xffffff)
#define RUN_SCATTERED (1U << 24)            /* otherwise each fault was on the page above the previous one */
#define RUN_DURATION(tally) ((tally) >> 32) /* from its first fault to its last */
#define RUN_CLOSED 0

/*
 * A run is faults that are only counted: by one thread, at one instruction, of one kind, in one mapping and
 * within one second of the wall clock. It grows in place until the daemon reads it.
 */
struct run_record {
    struct fault_record first;
    __s32 lowest_page, highest_page; /* of a scattered run, relative to its first */
    __u64 tally;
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
    struct stack_segment segments[2]; /* the ordinary stack, and the signal stack or a stopped goroutine's */
    __u64 runtime_frames;             /* the id of its runtime_frames_record, or 0 */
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

/* A copy of one of a runtime's functions, in that runtime's own format, follows. */
struct runtime_code_record {
    struct record head;
    __u64 id;
};

#define RECORD_MAX_RUNTIME_FRAMES 1024
#define RUNTIME_CALL_UNPLACED 1

/*
 * A frame of a runtime. One native call of an interpreter may run several. The outermost of those has `call`:
 * the low half of an address in that call's native frame, or RUNTIME_CALL_UNPLACED.
 */
struct runtime_position {
    __u64 code; /* the id of a runtime_code_record */
    __u32 offset;
    __u32 call;
};

/*
 * Precedes its fault or call, unless the CPU's last one of its kind has the same id. Positions follow,
 * innermost first. detail: the runtime's version.
 */
struct runtime_frames_record {
    struct record head; /* flags: RUNTIME_FRAMES_* */
    __u64 id;
};

#define RUNTIME_FRAMES_CUT 0x1     /* the outer ones are missing */
#define RUNTIME_FRAMES_OF_CALL 0x2 /* from a program that others can preempt */

enum fault_outcome {
    OUTCOME_MINOR = 1,
    OUTCOME_MAJOR,
    OUTCOME_SIGNAL,
    OUTCOME_UNFINISHED, /* the kernel never counted it: an error, or a signal came first */
};

#define EVIDENCE_ZEROED 0x1     /* its new page replaced the shared zero page */
#define EVIDENCE_HUGE 0x2       /* a huge page maps the address now */
#define EVIDENCE_SWAP_ENTRY 0x4 /* the page was in swap, or in the swap cache */
#define EVIDENCE_NUMA_HINT 0x8  /* the page-table entry was a NUMA hint */
#define EVIDENCE_USERFAULTFD 0x10
#define EVIDENCE_UNCERTAIN 0x20 /* the page was being moved or split, or page tables cannot be read */
#define EVIDENCE_TOO_LATE 0x40  /* what would have told the cause was gone when we looked */
#define EVIDENCE_UNTIMED 0x80   /* no hook saw its end: the duration is 0, or runs to its last wait's end */
#define EVIDENCE_COPIED 0x100   /* a missing page of a private file mapping is now the process's own */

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
    __u32 pages;       /* zeroed, copied or read */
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
#define THREAD_IS_PROTECTED 0x8    /* setuid, setgid, with capabilities, or not dumpable */
#define THREAD_HAS_NO_MEMORY 0x10  /* it is exiting, so whether it was dumpable is not known */
#define THREAD_BORROWS_MEMORY 0x20 /* its parent's, as after vfork */

/*
 * Precedes a thread's other records, and comes again when any of it changes. The path of its cgroup v2
 * follows, and then that of its memory cgroup, if that controller is on cgroup v1.
 */
struct thread_record {
    struct record head; /* detail: the number of `ids` */
    __u64 started;      /* the process's fork or exec; with `pid`, its identity */
    __u64 cpu_ns;       /* the process's exited threads and this one */
    __u64 fork_ns;      /* how long its fork held up `forked_by`; 0 if that is not known */
    __u64 memory_limit_pages;
    __u64 binary; /* a hash that identifies its executable file */
    __u32 pid;
    __u32 forked_by; /* a thread, in the first record of a new process */
    __u32 uid;
    __u16 path_size;
    __u16 memory_path_size;
    char comm[RECORD_COMM_SIZE];
    char name[RECORD_COMM_SIZE];
    struct namespace_ids ids[RECORD_MAX_PID_LEVELS];
};

/* From this much anonymous memory on, a process gets more samples as it grows, and more censuses. */
#define LARGE_PROCESS_BYTES (64 << 20)

/* The kernel's own counts of a process's pages; zeros if they are not known. */
struct memory_counts {
    __u32 anonymous;
    __u32 swapped;
};

#define EXIT_OUT_OF_MEMORY 0x1 /* the kernel killed it for that */
#define EXIT_WITHOUT_MEMORY \
    0x2 /* it is gone already, and `anonymous` is the most of any kind that it ever had */

/* detail: 1 for a process's last thread. */
struct exit_record {
    struct record head;
    __u64 cpu_ns;
    char name[RECORD_COMM_SIZE];
    struct memory_counts counts;
};

/* A thread got a name. Its head has that thread's ID, whichever thread of the process gave the name. */
struct rename_record {
    struct record head;
    __u64 pid;
    char name[RECORD_COMM_SIZE];
};

#define SETTING_NO_HUGE_PAGES 0x1 /* the process has turned them off, and no text follows */

/* One of a process's arguments or variables. The record ends with the text's NUL. */
struct setting_record {
    struct record head;
    char text[RECORD_PATH_SIZE];
};

enum record_call {
    CALL_OTHER, /* only reports untraced faults */
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MREMAP,
    CALL_MPROTECT,
    CALL_BRK,
    CALL_MADVISE,
    /* These are no calls, but other reasons to describe a mapping. */
    CALL_RESCAN, /* the whole address space is being described */
    CALL_FAULT,  /* the fault that follows needs it */
};

/* What a call does to the pages of its range, where its kind does not say. */
enum call_effect {
    EFFECT_NONE,
    EFFECT_MOVES,      /* to the first mapping that follows */
    EFFECT_DEFERS,     /* they stay until the kernel reclaims them, or go to swap */
    EFFECT_ONLY_READS, /* so its untraced faults bring in no page of the process's own */
};

/*
 * A finished system call. detail: enum record_call. flags: its number plus one, or 0. The mappings that it
 * changed follow. Without a stack, the record ends before that field.
 */
struct call_record {
    struct record head;
    __u64 start; /* what it gave back; for brk, the whole heap as it is now */
    __u64 end;
    __u64 duration;
    __u32 untraced_minor;
    __u32 untraced_major;
    __u32 clears; /* what was mapped from `start` to `end` is gone, and no mappings follow */
    __u32 effect; /* enum call_effect */
    struct memory_counts counts;
    struct user_stack stack;
};

struct file_identity {
    __u64 inode;
    __u64 size;
    __u64 modified_ns;
    __u32 device;
    __u32 generation;
};

#define FILE_BYTES_SIZE 4096
#define FILE_COPY_MAX_SIZE (4 << 20) /* bounds the time with interrupts off */

/*
 * A piece of a program's file, which may not outlast its process. The pieces come in order, before the
 * mapping, and may stop short. detail: 1 for a hole, whose `bytes` mean nothing.
 */
struct file_bytes_record {
    struct record head;
    struct file_identity file;
    __u32 uid; /* as in the mapping */
    __u32 offset;
    __u8 bytes[FILE_BYTES_SIZE];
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
#define MAPPING_KNOWN_PATH \
    0x2000 /* no path follows: it is the one that this CPU last sent for `path_slot` \
            */

#define KNOWN_PATHS 128 /* for each CPU */

/* Nothing is mapped from `gap_start` to `start`, and this from there to `end`. detail: enum record_call. */
struct mapping_record {
    struct record head;
    union {
        __u64 gap_start;
        __u64 address; /* for CALL_FAULT, which tells of no gap: the one that the fault needs */
    };
    __u64 start;
    __u64 end;
    __u64 file_origin; /* the address that file offset 0 would have */
    struct file_identity file;
    __u32 visible_pid; /* as the daemon sees it, or 0 */
    __u32 visible_parent;
    __u32 uid; /* the real user; set for a file */
    __u32 padding;
    __u16 path_size;      /* the path follows, from the mount namespace's root */
    __u16 root_size;      /* how much of it is the process's own root */
    __u16 path_slot;      /* counted from 1; 0 if the path need not be remembered */
    __u16 mapping_number; /* which of the thread's known mappings this becomes, counted from 1; or 0 */
};

enum record_loss { /* in the order of enum loss_kind */
    RECORD_LOSS_FAULTS,
    RECORD_LOSS_HYPERCALLS,
    RECORD_LOSS_GUEST_FAULTS,
    RECORD_LOSS_COUNT,
};

#define SITE_BUCKETS 1024 /* for each CPU, to count faults by site */

/* The fault ring is made of these. It holds runs, faults and ends, and no record crosses to the next block.
 */
#define FAULT_BLOCK_SIZE 4096

/* What the programs on one CPU have cost since the start. */
struct cpu_costs {
    __u64 hook_runs;     /* of the programs on tracepoints */
    __u64 end_hook_runs; /* of the program that times minor faults */
    __u64 counting_ns;   /* inside the programs, on what is always exact */
    __u64 stacks_ns;
    __u64 calls_ns;
    __u64 busy_ticks; /* the spans of BUSY_TICK_NS in which a watched fault began */
    __u64 new_storms; /* threads that have taken many faults while the end hook was off */
};

#define BUSY_TICK_SHIFT 22
#define BUSY_TICK_NS (1 << BUSY_TICK_SHIFT)

/* One for each CPU, on cache lines of its own. The daemon maps these. */
struct cpu_counters {
    __u64 head; /* of the fault ring: bytes ever written */
    __u64 last_time;
    struct cpu_costs costs;
    __u64 bytes_since_wakeup;
    __u64 lost[RECORD_LOSS_COUNT];
    __u64 unseen_faults; /* the kernel counted them and no hook saw them; they are among the lost */
    __u64 lost_details;  /* faults that were not ordinary, and stayed in a run as the ring was full */
    __u64 lost_threads;  /* that could not be marked as watched */
    __u64 lost_file_records;
    __u64 lost_guest_pages;
    __u64 tail __attribute__((aligned(128))); /* bytes ever read; the only field that the daemon writes */
};

struct shared_state {
    __u64 epoch;           /* rises when a thread may have something to say again */
    __u64 cost_factor;     /* nanoseconds of allowance that one of cost takes; 0 never samples */
    __u64 allowance_ns;    /* rises as the budget allows: see bpf/sampling.h */
    __s64 clock_offset_ns; /* from BPF's clock to the daemon's, which may be in a time namespace */
    __u64 second_phase_ns; /* added to a record's time, it puts the wall clock's seconds on whole ones */
    __u64 direct_map;      /* where the kernel maps physical memory; 0 if unknown */
    __u64 page_array;      /* the `struct page` of physical address 0; 0 if unknown */
    __u32 top_level_shift; /* of page tables */
    __u32 swap_type_shift;
    __u8 is_counting;       /* every hook is attached */
    __u8 is_timing;         /* the end hook is on */
    __u8 wants_timing;      /* from the daemon to its helper, which turns that hook on and off */
    __u8 can_afford_timing; /* so a new storm is worth waking the daemon */
    __u8 is_followed;       /* a client wants single faults, so runs do not grow */
    __u64 switching_ns;     /* that the helper has spent on turning the end hook on and off */
    __u64 module_loads;
    __u64 jvm_mask;        /* spares most processes a look in the map of JVMs */
    __u64 secret;          /* random, for hashes of what processes control */
    __u64 code_generation; /* rises when the daemon wants the runtimes' code again */
    __u64 runtime_epoch;   /* rises when a process may have turned out to hold a runtime */
};

struct capture_settings {
    __u64 sample_page;      /* the daemon's: it holds its own address inverted, and allows no access */
    __u64 memory_cgroup_id; /* the watched cgroup, if it is in cgroup v1's memory hierarchy */
    __u32 target_pid;       /* as the daemon sees it; 0 for any */
    __u32 pid_namespace;
    __u32 ring_size;
    __u8 in_cgroup; /* one of cgroup v2 is watched */
    __u8 memory_on_v1;
    __u8 may_sample; /* now, or after a reload */
    __u8 from_exec;
    __u8 timing;
    __u8 stacks;
    __u8 from_event; /* faults come from the software perf event, not from tracepoints */
    __u8 page_shift;
    __u8 from_locks; /* calls are seen at the mapping lock, not at each system call */
    __u8 madvise_skips_lock;
    __u8 direct_reads; /* see bpf/reads.h */
};
