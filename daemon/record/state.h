/* What the recorder knows of live processes. Every profile id in it is a root for folding, or a cache. */
#pragma once

#include "base/clock.h"
#include "base/table.h"
#include "live/cause.h"
#include "live/page.h"
#include "live/ranges.h"
#include "record/recorder.h"
#include "record/slowest.h"

#include <sys/queue.h>

/* A mapping, or what is left of one. Unlike the kernel, we never join neighbours: their origins differ. */
struct piece {
    struct range range;
    struct range touched; /* bounds the pages that may be in memory */
    uint64_t file_origin;
    struct file *file;
    uint32_t origin;
    uint32_t row;   /* 0 until it has a fault */
    uint16_t flags; /* MAPPING_* */
};

/* Pages that were in memory and were given back. */
struct released {
    struct range range;
    const struct file *file; /* only compared */
    int64_t time_ns;
    uint32_t row;
};

struct process {
    LIST_ENTRY(process) link;
    uint32_t pid;
    uint32_t visible_pid;
    uint32_t own_pid; /* in its innermost namespace */
    uint32_t uid;
    uint64_t started;
    uint64_t lineage; /* the same for runs of one program with one user's rights */
    uint32_t row;
    int64_t ended_ns; /* CLOCK_MONOTONIC; it lingers for its last records */
    struct ranges pieces;
    struct ranges released;
    uint64_t known_up_to;  /* mappings above this may be out of date */
    uint64_t code_version; /* unique to this process and its present code mappings */
    uint64_t heap_end;
    struct slowest slowest;
    uint64_t cpu_before_ns; /* before it was watched */
    bool is_old;            /* it had pages before it was watched */
    bool shares_pages;      /* it forked, or was forked */
};

struct open_fault {
    struct single_fault single; /* count is 0 if there is none */
    struct fault_setting setting;
    struct file *file;
    uint64_t file_page;
    bool skipped;  /* by the budget, and nothing has come for it since */
    bool borrows;  /* its stack, if the level has any */
    bool will_end; /* although it was skipped */
};

struct thread {
    struct process *process;
    uint32_t tid;
    uint32_t visible_tid;
    int64_t ended_ns;
    uint32_t row;        /* 0 until it has a fault */
    uint32_t call_stack; /* of the call whose mappings are arriving */
    struct open_fault open;
    /* The last fault's, which the next one usually shares. */
    uint64_t last_ip, last_code_version, last_page;
    uint32_t last_frame, last_fault_row;
    char name[RECORD_COMM_SIZE + 1];
    char *cgroup;
    char *aliases;
};

#define SAMPLING_SWEEPS 3

struct sampling_mark {
    int64_t time_ns;
    uint64_t faults, skipped_faults, detail_ns;
};

struct recorder {
    struct capture *capture;
    const struct capture_settings *settings;
    struct recorder_listener listener;
    struct profile *profile;
    struct files *files;
    struct stacks *stacks;
    struct samples *samples;
    const struct shared_state *shared;
    struct table *threads;   /* struct entry, by tid */
    struct table *processes; /* struct entry, by PID: the latest of each */
    LIST_HEAD(, process) all_processes;
    struct thread *last_thread;
    uint64_t last_code_version;
    size_t piece_bytes;
    bool mappings_changed; /* since the last sweep */

    struct buffer backlog; /* records from the first that waits for a worker on */
    size_t backlog_start;
    size_t backlog_limit;
    bool impatient;     /* take what is known, and wait for nothing */
    int64_t drained_ns; /* every record up to here has left the rings */
    int64_t read_ns;    /* and up to about here, the backlog too */
    sd_event_source *ring_source, *timer;
    int64_t last_sweep_ns;
    unsigned quiet_ticks; /* of the timer, with no record and no question */
    uint64_t sweeps;

    int64_t clock_offset_ns;
    int64_t began_ns;
    int64_t folded_ns;
    size_t fold_at_bytes, profile_limit;
    uint32_t max_pages;
    struct loss_row unlisted_pages;
    uint64_t losses_seen[RECORD_LOSS_COUNT];
    int64_t losses_checked_ns;
    uint32_t records_until_check;
    bool following;
    struct slowest slowest, recent_slowest;
    struct sampling_mark marks[SAMPLING_SWEEPS]; /* at the latest sweeps, oldest first */
    struct recorder_counts counts;
    char host_name[256];
};

struct entry {
    uint64_t id;
    void *value;
};

/* processes.c */
struct thread *thread_find(struct recorder *recorder, uint32_t tid);
uint32_t thread_row(struct recorder *recorder, struct thread *thread);
void take_thread(struct recorder *recorder, const struct thread_record *record);
void take_exit(struct recorder *recorder, const struct exit_record *record);
void process_note_cpu(struct recorder *recorder, struct process *process, uint64_t total_ns);
uint64_t process_cpu_ns(const struct process *process);
/* Frees what ended before `before_ns`; everything, for INT64_MAX. */
void processes_sweep(struct recorder *recorder, int64_t before_ns);
void processes_find_missed_exits(struct recorder *recorder, int64_t now_ns);

static inline struct thread *thread_in_row(const struct recorder *recorder, uint32_t row)
{
    return ((struct entry *)table_row(recorder->threads, row))->value;
}

/* mappings.c */
struct piece *piece_at(const struct process *process, uint64_t address);
/* Also follows the stack as it grows. */
struct piece *piece_for_access(struct process *process, uint64_t address);
uint32_t piece_row(struct recorder *recorder, const struct process *process, struct piece *piece);
/* Empties `range`, then puts `piece` in if there is one. */
void replace_range(struct recorder *recorder, struct process *process, struct range range,
                   const struct piece *piece);
void take_mapping(struct recorder *recorder, const struct mapping_record *record);
void process_inherit_mappings(struct recorder *recorder, struct process *child, const struct process *parent);

/* calls.c and faults.c; -EAGAIN means that nothing was done, and the record must wait for a worker */
int take_call(struct recorder *recorder, const struct call_record *record, uint32_t cpu);
int take_fault(struct recorder *recorder, const struct fault_record *record, uint32_t cpu);
void take_fault_end(struct recorder *recorder, const struct fault_end_record *record);
void take_fault_waits(struct recorder *recorder, const struct record *record);
/* Counts skipped faults from before `before_ns` that no other record has followed. */
void close_skipped_faults(struct recorder *recorder, int64_t before_ns);
/* Counts the thread's open fault, with or without its end. */
void thread_close_fault(struct recorder *recorder, struct thread *thread);
void count_untraced(struct recorder *recorder, struct thread *thread, const struct call_record *record,
                    uint32_t stack);
void flush_unlisted_pages(struct recorder *recorder);

/* upkeep.c */
void recorder_count_losses(struct recorder *recorder, int64_t now_ns);
void recorder_fold_if_full(struct recorder *recorder);
void recorder_sweep(struct recorder *recorder, int64_t now_ns);
void recorder_set_clock(struct recorder *recorder);
