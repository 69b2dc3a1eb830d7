/* What the programs remember of each thread, in the task's own storage. */
#pragma once

#include "file_records.h"
#include "page_tables.h"

enum thread_role {
    ROLE_NEW,
    ROLE_WATCHED,
    ROLE_OURS,       /* faultd's own */
    ROLE_UNTIL_EXEC, /* watched from its next exec */
    ROLE_AWAY,       /* was watched, and has left the cgroup */
};

/* Meaningful in a process's leader only. */
struct process_state {
    __u64 exec_id;
    __u64 started;
    __u64 misses;       /* changes of its code that the daemon was not told of */
    __u64 scan_version; /* misses plus one, when the last scan of its mappings began */
    __u64 scan_from;
    __u64 fork_ns;
    __u64 most_pages;     /* anonymous, at any sample */
    __u32 growth_faults;  /* that may still be sampled for its growth */
    __u32 forked_by;      /* the thread, until the daemon has been told */
    __u32 python_version; /* by a file's name: see python_version.h */
    bool inherits_mappings;
    bool is_new;
    bool has_sent_settings;
    bool shares_memory; /* with another process, whose calls change its mappings too */
};

enum fault_progress {
    FAULT_NONE,
    FAULT_IN_RUN,   /* it was only counted, and is taken for an ordinary minor fault */
    FAULT_DETAILED, /* the daemon waits for its end */
    FAULT_LOST,     /* the rings had no room for it */
};

struct fault_waits {
    bool has_waited; /* the rest is in use */
    bool is_sleep;
    bool is_throttled;
    __u8 current; /* enum record_wait, under way since `began` */
    __s16 lock_holder;
    __u64 began;
    __u64 ended;
    __u64 total_ns[RECORD_WAIT_COUNT];
};

/* The thread's latest fault. Nothing may have told us yet that it is over. */
struct fault_state {
    __u64 address;
    __u64 ip;
    __u64 started;
    __u64 call_stamp; /* of the system call that a kernel-mode fault is in */
    __u8 progress;    /* enum fault_progress */
    __u8 error_code;
    __u16 flags; /* of its record */
    __u16 evidence;
    bool has_looked; /* at its page, before the kernel served it: see page_evidence.h */
    bool page_is_new;
    bool may_be_moving; /* its entry may have been empty only while the kernel moved the page */
    __u32 free_order;   /* the largest block around its page that had no page mapped */
    __u32 added_pages;  /* to the page cache */
    __u64 read_bytes_before;
    bool reads_from_disk;
    struct page_table_entry entry_before;
};

enum untraced_allowed {
    UNTRACED_NONE,
    UNTRACED_ONE, /* a call's last fault may be counted after the call has dropped the mapping lock */
    UNTRACED_ANY,
};

/* How far the kernel's own counts of the thread's faults are accounted for: see accounts.h. */
struct fault_accounts {
    __u64 minor, major;
    __u32 untraced_minor, untraced_major; /* not yet sent */
    __u8 untraced_allowed;                /* enum untraced_allowed */
    bool is_audited;
    bool is_being_updated;
};

struct call_state {
    __u64 started; /* 0: not known */
    __u64 fork_started;
    __u64 pages_before;
    __u64 area, area_size; /* that the kernel found for it */
    __u64 release_stamp;
    __u64 unsent_start, unsent_end; /* its latest mapping that the daemon was not told of */
    __u64 unsent_at_faults;
    bool holds_lock;
};

#define KNOWN_CODE_MAPPINGS 4

struct known_mapping {
    __u64 start;
    __u64 size; /* 0: there is none */
    union {
        __u64 flags;   /* MAPPING_*, for a fault's address */
        __u64 to_site; /* for its instruction: added to an address, it gives a hash of file and offset */
    };
};

/* The mappings that the daemon knows as they are now: see known_mappings.h. */
struct known_mappings {
    __u64 stamp;
    __u64 code_pages;
    __u32 next, next_code;
    struct known_mapping data[KNOWN_MAPPINGS];
    struct known_mapping code[KNOWN_CODE_MAPPINGS];
};

/* See file_batches.h. */
struct file_state {
    struct file_pages_record record; /* not yet sent, unless it has no pages */
    __u64 inode;                     /* whose next folio would continue the record; or 0 */
    __u32 named;                     /* the inode_hash() of the file that it last named */
    __u32 descriptor;                /* see indirect_reads.h */
    bool is_being_updated;
};

#define WATCHED_PAGES 4

struct watched_page {
    __u64 address;
    __u64 came_at;
    __u64 count; /* the thread's, by then */
};

/* See swap_ins.h. */
struct swap_state {
    __u64 count; /* of sampled swap-ins */
    struct watched_page watched[WATCHED_PAGES];
};

enum sample_kind {
    SAMPLE_FAULT,
    SAMPLE_CALL,
    SAMPLE_KINDS,
};

struct python_thread {
    __u64 stamp; /* of `version` */
    __u64 key;   /* the address of the thread-specific value that last held its state */
    __u32 version;
    __u32 tries; /* to find the version */
};

struct thread {
    __u32 role; /* enum thread_role */
    __u32 visible_pid;
    /* What the daemon was last told. */
    __u64 epoch; /* the shared epoch plus one, once it also knows the mappings */
    __u64 exec_id;
    __u64 name[2];
    __u64 comm[2]; /* its process's name */
    __u64 cgroup_stamp;
    __u64 owner_stamp;
    bool announced;
    bool has_exited;
    bool has_seen_to_settings; /* its process's have been sent */
    bool had_no_huge_pages;    /* at that time */
    bool is_loading;           /* exec has dropped the old program and not yet started the new */
    __u8 growth_odds;          /* see growth_samples.h; or 0 */

    __u64 run_stamp; /* changes when the thread's runs must stop growing */
    __u64 spent[SAMPLE_KINDS];
    struct fault_accounts accounts;
    struct fault_state fault;
    struct fault_waits waits;
    struct known_mappings known;

    __u64 memory_limit_pages;
    __u64 stack_low; /* the thread's own stack, once it was looked up */
    __u64 stack_top;
    __u32 stack_bytes; /* of the last copy */
    __u32 new_stack_bytes;
    __u64 interrupted_sp; /* before it moved to its signal stack */
    __u64 go_machine;     /* Go's record of the thread, or 0 */
    __u64 go_probes;
    __u64 go_exec_id; /* of the program that those two are about */
    struct python_thread python;
    struct call_state call;
    struct process_state process;
    struct file_state file;
    struct swap_state swap;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

/* Most tasks that are not watched have no storage at all, which takes no call to see. */
static __always_inline struct thread *thread_find(struct task_struct *task)
{
    return task->bpf_storage ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;
}

static __always_inline struct thread *thread_create(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}
