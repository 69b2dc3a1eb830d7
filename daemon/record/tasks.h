/* The processes and threads that the kernel side has announced, until a little after their exit. */
#pragma once

#include "live/cause.h"
#include "record/address_space.h"
#include "record/deferral.h"
#include "record/process_memory.h"
#include "symbols/files.h"

#include <sys/queue.h>

struct tasks;

struct process {
    uint32_t pid;
    uint64_t started;
    struct jit_owner owner;
    struct address_space space;
    struct process_rows *rows;
    struct process_memory memory;
    bool is_old;       /* it had pages before it was watched */
    bool shares_pages; /* it forked, or was forked */
    uint32_t renames;
    /* The rest is for tasks.c. */
    struct deferred_process *deferred;
    LIST_HEAD(, thread) threads;
    TAILQ_ENTRY(process) link;
    int64_t ended_ns;       /* it lingers for its last records */
    int64_t gone_ns;        /* when it was found gone, before its exit was read */
    uint64_t cpu_before_ns; /* before it was watched */
};

/* A fault that waits for its end record. Its count is 0 if there is none. */
struct open_fault {
    struct recorded_fault fault;
    struct fault_setting setting;
    struct file *file;
    uint64_t file_page;
    uint8_t odds;
    bool was_counted; /* in a run, before it proved not to be ordinary */
};

struct thread {
    struct process *process;
    uint32_t tid;
    uint32_t call_stack; /* of the call whose mappings are arriving */
    struct open_fault open;
    struct thread_memory memory;
    /* Its latest run is held back for a moment, since the last fault in it may yet prove not ordinary. */
    struct recorded_run last_run;
    struct piece known_mappings[KNOWN_MAPPINGS];    /* as in bpf/known_mappings.h */
    struct piece_hint known_pieces[KNOWN_MAPPINGS]; /* where the last fault in each of those was */
    struct piece_hint last_code;
    /* The last fault's, which the next one usually shares. */
    uint64_t last_ip, last_code_version;
    uint32_t last_place;
    /* The rest is for tasks.c. */
    uint32_t row; /* 0 until it has a fault */
    uint32_t visible_tid;
    int64_t ended_ns;
    LIST_ENTRY(thread) siblings;
    TAILQ_ENTRY(thread) ended_link;
    char name[RECORD_COMM_SIZE + 1];
    char comm[RECORD_COMM_SIZE + 1]; /* its process's name */
    char *cgroup;
    char *aliases;
};

/* Returns 0 or -ENOMEM. */
int tasks_new(const struct capture_settings *settings, struct live_profile *live, struct deferral *deferral,
              struct tasks **out);
void tasks_free(struct tasks *tasks);

void tasks_take_thread(struct tasks *tasks, const struct thread_record *record);
void tasks_take_exit(struct tasks *tasks, const struct exit_record *record);
/* NULL if it was not announced, or the table is full. */
struct thread *tasks_find(struct tasks *tasks, uint32_t tid);
/* The latest with this PID, or NULL. */
struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid);
uint32_t tasks_process_count(const struct tasks *tasks);
void tasks_visit_running(struct tasks *tasks, void (*visit)(void *context, struct process *process),
                         void *context);

/* An id for the thread's process_rows. */
uint32_t thread_row(const struct tasks *tasks, struct thread *thread);
/* The profile's own id, for tables that are never deferred. In a flood the process's other rows still wait.
 */
uint32_t thread_profile_row(struct tasks *tasks, struct thread *thread);
/* Ends their deferral, whatever its program has used. */
void process_write_rows(struct tasks *tasks, struct process *process);
/* False while its program starts faster than the budget can store. */
bool process_may_have_own_rows(const struct tasks *tasks, const struct process *process);
bool process_is_in_flood(const struct process *process);
/* Each counts what the thread holds, as it is. */
void thread_close_fault(struct thread *thread);
void thread_close_run(struct thread *thread);

/* Counts the runs that ended before then. */
void tasks_close_runs(struct tasks *tasks, int64_t before_ns);
void tasks_forget_ended(struct tasks *tasks, int64_t before_ns);
void tasks_find_missed_exits(struct tasks *tasks, int64_t read_ns);
/* Whether any mapping has come or gone since the last call. */
bool tasks_mappings_have_changed(struct tasks *tasks);
void tasks_mark_files(const struct tasks *tasks, struct files *files);
/* As process_visit_roots(), for each. */
void tasks_visit_roots(struct tasks *tasks, root_visitor *visitor, void *state);
/* Counts all that threads hold, and live processes' CPU time. */
void tasks_close_all(struct tasks *tasks);
/* When no rows are deferred. */
void tasks_export_slowest(const struct tasks *tasks);
