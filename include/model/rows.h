/*
 * The rows of a profile. Every uint32_t that is named after another table is an id in it, and text is an id
 * among the profile's strings. 0 always means "not known". The key comes first and has no padding;
 * lib/model/schema.c says how the rest merges when a key is put twice.
 */
#pragma once

#include <stdint.h>

/* Rows refer only to earlier tables, or to earlier rows of their own. */
enum table_id {
    TABLE_SOURCES,
    TABLE_NOTES,
    TABLE_LOSSES,
    TABLE_PROCESSES,
    TABLE_THREADS,
    TABLE_OBJECTS,
    TABLE_SYMBOLS,
    TABLE_PLACES,
    TABLE_FRAMES,
    TABLE_STACKS,
    TABLE_MAPPINGS,
    TABLE_SECTIONS,
    TABLE_RELEASES,
    TABLE_FAULTS,
    TABLE_PAGES,
    TABLE_SLOW_FAULTS,
    TABLE_USAGE,
    TABLE_HYPERCALLS,
    TABLE_HYPERCALL_LOG,
    TABLE_GUEST_FAULTS,
    TABLE_FILE_READS,
    TABLE_FILE_PAGES,
    TABLE_GUEST_PAGES,
    TABLE_CENSUSES,
    TABLE_HOLDINGS,
    TABLE_COUNT,
};

typedef uint32_t text_id;

/* The numbers of every enum below are stored in snapshots: append, never reorder. */

enum source_clock {
    SOURCE_CLOCK_NONE,
    SOURCE_CLOCK_UNIX,
    SOURCE_CLOCK_OWN,
};

enum capture_level {
    CAPTURE_SITES = 1,
    CAPTURE_TIMING,
    CAPTURE_STACKS,
};

/* What a source recorded that not every source does. */
enum source_feature {
    SOURCE_FILE_READS = 1,      /* reads into the page cache, and the pages of them that were needed */
    SOURCE_CACHED_FILE_USE = 2, /* also the needed pages that were cached all along */
    SOURCE_GUEST_PAGES = 8,
    SOURCE_CENSUSES = 4,
};

/* A daemon's run or a recording. */
struct source_row {
    text_id name; /* "faultd", or the recording's format */
    text_id host;
    int64_t began_ns;
    /* end of key */
    int64_t ended_ns;
    uint32_t page_size;
    uint8_t clock;       /* enum source_clock */
    uint8_t capture;     /* enum capture_level; 0 for a recording */
    uint8_t accesses;    /* its rows count memory accesses, not faults */
    uint8_t features;    /* enum source_feature */
    text_id huge_pages;  /* transparent_hugepage/enabled */
    text_id huge_defrag; /* transparent_hugepage/defrag */
};

/* A caveat that every answer from this profile repeats. */
struct note_row {
    text_id text;
};

/* When the things that a row counts happened. */
struct span {
    int64_t first_ns;
    int64_t last_ns;
};

enum loss_kind {
    LOSS_FAULTS,
    LOSS_HYPERCALLS,
    LOSS_GUEST_FAULTS,
    LOSS_HYPERCALL_LOG, /* counted, but no longer in the log */
    LOSS_PAGES,         /* faults that are counted, but under no page */
    LOSS_TIME,          /* a span of which nothing is recorded; its count is 0 */
};

struct loss_row {
    int64_t bucket_ns;
    uint64_t kind; /* enum loss_kind */
    /* end of key */
    struct span span;
    uint64_t count;
};

/* One program in one process: exec starts a new row. */
struct process_row {
    int64_t started_ns;
    text_id host;
    uint32_t host_pid; /* in the initial PID namespace; tells processes apart and is never shown */
    text_id stand_in;  /* set if it stands for exited processes of one name and owner, folded at a cap */
    /* end of key */
    int64_t exited_ns;
    uint32_t pid;
    text_id comm;
    uint32_t parent;     /* the process that forked it, if it has not called exec since */
    text_id pid_aliases; /* "NAMESPACE:PID ...", unless it is in the initial namespace alone */
    text_id allocator;   /* "glibc", "jemalloc", "tcmalloc" or "go", where its mappings show it */
    uint32_t uid_plus_one;
    uint8_t protected; /* it has had rights or secrets beyond its user's, who therefore may not see it */
    uint64_t binary;   /* tells apart executable files that have one name; never shown */
    text_id settings;  /* those that tune its memory */
    uint32_t forks;    /* its calls of fork() that were timed */
    uint64_t fork_ns;
};

/* A thread, under one name and in one cgroup. */
struct thread_row {
    uint32_t process;
    uint32_t host_tid;
    text_id name;
    text_id cgroup;
    text_id comm; /* its process's name at the time; 0 if only the latest is known */
    /* end of key */
    uint32_t tid;
    text_id tid_aliases;
};

enum object_kind {
    OBJECT_FILE,
    OBJECT_KERNEL,    /* offsets are addresses */
    OBJECT_GENERATED, /* code in anonymous memory; offsets are addresses */
    OBJECT_VDSO,
    /* A runtime's own frames. Offsets only tell places apart. */
    OBJECT_PYTHON,
    OBJECT_JAVA,
};

struct object_row {
    uint64_t instance; /* tells apart different files that had one path */
    text_id path;
    uint32_t kind; /* enum object_kind */
    /* end of key */
    text_id build_id;             /* as object_file_identity() gives it */
    uint32_t unsupported_runtime; /* the kind of a runtime in it whose frames we cannot read, or 0 */
    uint64_t size, modified_ns;   /* of a file */
};

struct symbol_row {
    text_id function;
    text_id source;
    uint32_t inlined_into; /* a symbol, whose source is the line of the inlined call */
};

/* An instruction in an object, whichever process ran it. */
struct place_row {
    uint64_t offset;
    uint32_t object;
    uint32_t is_return; /* a return address, named by the call before it */
    /* end of key */
    uint64_t address; /* the ELF virtual address */
    uint32_t symbol;  /* the innermost */
    text_id instruction;
};

struct frame_row {
    uint64_t ip;
    uint32_t place;
};

/* A stack is its innermost frame and its caller's stack. */
struct stack_row {
    uint32_t frame;
    uint32_t caller;
    uint32_t complete; /* the outermost frame is the thread's first; the same all along a stack */
};

enum mapping_perms {
    PERM_READ = 1,
    PERM_WRITE = 2,
    PERM_EXEC = 4,
    PERM_SHARED = 8,
    PERM_KNOWN = 16,
};

/* Mappings that a process made again and again, alike and at one address, share a row. */
struct mapping_row {
    uint64_t anchor;      /* an address that stays put while the mapping grows */
    uint64_t first_size;  /* 0 for the heap and the stack */
    uint64_t file_origin; /* the address that file offset 0 would have */
    uint32_t process;
    text_id name;    /* a path, "[heap]", "[stack]", "[anon]", ... */
    uint32_t object; /* the file; 0 for anonymous memory, which has no offsets */
    uint32_t origin; /* the stack that created it */
    uint32_t perms;  /* enum mapping_perms */
    /* end of key */
    uint64_t start;
    uint64_t end;
};

struct section_row {
    uint64_t offset;
    uint32_t object;
    /* end of key */
    text_id name;
    uint64_t size;
};

enum release_call {
    RELEASE_MUNMAP = 1,
    RELEASE_MADVISE,
    RELEASE_BRK,
    RELEASE_MREMAP,
    RELEASE_MMAP, /* over an existing mapping */
};

/* The calls from one stack that gave pages back. */
struct release_row {
    uint32_t process;
    uint32_t stack;
    uint32_t call; /* enum release_call */
    /* end of key */
    struct span span;
    uint64_t calls;
    uint64_t bytes;
    uint64_t largest_bytes;
    uint64_t time_ns; /* spent in the calls */
};

enum fault_kind {
    KIND_READ = 1,
    KIND_WRITE,
    KIND_WRPROTECT,
    KIND_EXEC,
};

enum fault_mode {
    MODE_USER = 1,
    MODE_KERNEL,
};

enum fault_cause {
    CAUSE_UNKNOWN = 1, /* looked for and not found; 0 is "not captured" */
    CAUSE_ZERO_FILL,
    CAUSE_FILE_CACHED,
    CAUSE_FILE_READ,
    CAUSE_COW,
    CAUSE_SHARED_WRITE,
    CAUSE_SWAP_IN,
    CAUSE_USERFAULTFD,
    CAUSE_NUMA,
    CAUSE_SIGNAL,
    CAUSE_FAILED,
};

enum fault_severity {
    SEVERITY_MINOR = 1,
    SEVERITY_MAJOR,
    SEVERITY_NEITHER, /* it did not succeed, so the kernel counts it as neither */
};

/* What took the largest part of a fault that had to wait. */
enum fault_wait {
    WAIT_IO = 1,
    WAIT_RECLAIM,
    WAIT_COMPACTION,
    WAIT_MAPPING_LOCK,
    WAIT_USERFAULTFD,
    WAIT_CPU,
    WAIT_WRITEBACK,
    WAIT_OTHER, /* it slept, on none of the above */
};

enum fault_flag {
    FAULT_OTHER = 1,       /* detail was folded away at a cap */
    FAULT_HUGE = 2,        /* it took a huge page */
    FAULT_SEQUENTIAL = 4,  /* on the page next to the thread's previous fault in this mapping */
    FAULT_REREAD = 8,      /* it read a file page that an earlier fault had brought in */
    FAULT_AFTER_FORK = 16, /* it copied a page that fork had shared */
    FAULT_UNTRACED = 32,   /* taken by the kernel on the process's behalf: in totals.untraced, not in rows */
    /*
     * The budget skipped these faults' detail. Their count, time of day, thread, frame, mapping, release,
     * kind and mode are exact, and none was major. Their stack, cause, wait, latency, time_ns, bytes and
     * other flags are those of a sample from the same site, or unknown if there was none.
     */
    FAULT_ESTIMATED = 64,
    /*
     * Ordinary minor faults for which the budget left detail out. Their count, time of day, thread, frame,
     * mapping, kind, mode and severity are exact, and they have no duration. Without a stack they were only
     * counted. With one they are samples, whose other fields are their own, or 0 if not captured.
     */
    FAULT_SKIPPED = 128,
};

/* The unit of a fault row's weight. A sample drawn with probability p adds (1 / p - 1) * WEIGHT_ONE. */
#define WEIGHT_ONE 256

/* Faults that are alike in every way below and fell into one time bucket. */
struct fault_row {
    int64_t bucket_ns;
    uint32_t thread;
    uint32_t frame;   /* the faulting instruction */
    uint32_t stack;   /* starts with `frame` */
    uint32_t mapping; /* holds the data address */
    uint32_t release; /* had given this page back */
    uint8_t kind;     /* enum fault_kind */
    uint8_t mode;     /* enum fault_mode */
    uint8_t cause;    /* enum fault_cause */
    uint8_t severity; /* enum fault_severity */
    uint8_t wait;     /* enum fault_wait */
    uint8_t latency;  /* latency_class() of each duration; 0 if they were not timed */
    uint8_t flags;    /* enum fault_flag */
    /* end of key */
    struct span span;
    uint64_t count;
    uint64_t time_ns;
    uint64_t bytes;          /* zeroed, copied or read; known where `cause` is */
    uint64_t release_gap_ns; /* from the release to the fault, summed */
    uint64_t weight;         /* the only-counted faults that its samples stand for, times WEIGHT_ONE */
};

struct page_row {
    uint64_t address;
    uint32_t mapping;
    /* end of key */
    uint32_t thread; /* touched it first */
    struct span span;
    uint64_t count;
};

/* One of the slowest faults. It is also counted in a fault_row. */
struct slow_fault_row {
    uint64_t address;
    struct fault_row fault; /* its count is 1 and its bucket_ns the fault's own time; all of it is key */
    /* end of key */
    uint64_t wait_ns;
    text_id lock_holder; /* the system call that held the mapping lock */
};

/* What a process had used, to set its faults against. */
struct usage_row {
    uint32_t process;
    /* end of key */
    uint64_t cpu_ns;        /* while it was watched */
    uint64_t memory_limit;  /* its cgroup's, in bytes */
    uint64_t memory_needed; /* the limit that would have spared it most refaults */
};

enum hypercall_abi {
    HYPERCALL_KVM,
    HYPERCALL_HYPERV,
    HYPERCALL_XEN,
};

struct hypercall_row {
    int64_t bucket_ns;
    uint64_t nr;
    uint32_t thread; /* the host's vCPU thread */
    uint32_t vcpu_plus_one;
    uint8_t abi; /* enum hypercall_abi */
    uint8_t other;
    /* end of key */
    struct span span;
    uint64_t count;
};

/* A single hypercall. It is also counted in a hypercall_row. */
struct hypercall_log_row {
    int64_t time_ns;
    uint64_t sequence; /* rises in the order of arrival */
    uint32_t thread;
    /* end of key */
    uint32_t vcpu_plus_one;
    uint64_t nr;
    uint64_t arguments[4];
    uint8_t abi;
    uint8_t after_loss; /* this thread's previous hypercalls may be missing */
};

struct guest_fault_row {
    int64_t bucket_ns;
    uint64_t region; /* guest-physical address, rounded down to GUEST_REGION_SIZE */
    uint32_t thread;
    uint32_t vcpu_plus_one;
    uint8_t other;
    /* end of key */
    struct span span;
    uint64_t count;
};

#define GUEST_REGION_SIZE (UINT64_C(2) << 20)

/* Memory that KVM mapped for a vCPU. Without a size, it stands for rows that were not kept. */
struct guest_page_row {
    uint64_t address; /* guest-physical */
    uint32_t thread;
    uint32_t size_shift;
    /* end of key */
    struct span span;
};

/*
 * The pages of one file that a thread read into the page cache in one time bucket, and what any watched
 * process has done with them since.
 */
struct file_read_row {
    int64_t bucket_ns;
    uint32_t thread;
    uint32_t object;
    uint32_t by_call; /* a system call read them, and not a fault */
    /* end of key */
    struct span span;
    uint64_t read_bytes;
    uint64_t reread_bytes;   /* had been read before */
    uint64_t unsure_bytes;   /* may have been: the daemon had forgotten some earlier reads */
    uint64_t touched_bytes;  /* were used for certain */
    uint64_t reached_bytes;  /* may have been used: the kernel also maps pages that take no fault */
    uint64_t in_order_bytes; /* of `touched_bytes`: faults just beyond what was mapped already */
};

#define FILE_BLOCK_SIZE UINT64_C(4096)
#define FILE_BLOCKS_A_ROW 64

/* The parts of a file that a thread needed. Without an object, it stands for rows that were not kept. */
struct file_page_row {
    uint64_t offset; /* a multiple of FILE_BLOCKS_A_ROW blocks */
    uint32_t thread;
    uint32_t object;
    /* end of key */
    struct span span;
    uint64_t blocks; /* a bit for each, the lowest for the first */
};

/* Of two censuses of one moment, that of the later kind has more detail. */
enum census_kind {
    CENSUS_ROUTINE = 1,
    CENSUS_PEAK,
    CENSUS_ASKED, /* for a question or a snapshot: the present, or the peak */
    CENSUS_EXIT,
};

enum census_flag {
    CENSUS_SAMPLED = 1,          /* its holdings are estimates */
    CENSUS_BETWEEN_READINGS = 2, /* `kernel_bytes` is an earlier count, plus what came and went since */
    CENSUS_UNCHECKED = 4,        /* the kernel's count is not known, and `kernel_bytes` is our own */
    CENSUS_OUT_OF_MEMORY = 8,    /* the process was killed for that */
};

/* A live process has a census at least this often, whether or not its memory has changed. */
#define CENSUS_ROUND_NS (INT64_C(300) * 1000 * 1000 * 1000)

/* A process's anonymous memory at one moment. Each census is whole, and needs no other. */
struct census_row {
    int64_t time_ns;
    uint32_t thread; /* stands for all of the process's */
    uint32_t kind;   /* enum census_kind */
    /* end of key */
    uint64_t kernel_bytes;
    uint64_t tracked_bytes; /* its holdings; above `kernel_bytes` if the kernel has reclaimed some */
    uint64_t swapped_bytes;
    uint64_t shared_bytes;
    uint8_t flags; /* enum census_flag */
};

/* What like faults brought in. Its detail is as in a fault_row. */
struct holding_row {
    uint32_t census;
    uint32_t thread;
    uint32_t frame;
    uint32_t stack;
    uint32_t mapping; /* without addresses */
    uint8_t kind;
    uint8_t mode;
    uint8_t cause;
    uint8_t flags; /* FAULT_OTHER and FAULT_HUGE */
    /* end of key */
    uint64_t resident_bytes; /* has not been given back */
    uint64_t touched_bytes;  /* since the process was first watched */
};

/* Durations within a factor of two share a class. */
static inline uint8_t latency_class(uint64_t ns)
{
    return (uint8_t)(64 - __builtin_clzll(ns | 1));
}
