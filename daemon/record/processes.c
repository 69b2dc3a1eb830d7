/* Follows processes and threads from their announcement to a little after their exit. */
#include "record/state.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <xxhash.h>

#define MAX_PIECES_A_PROCESS (1 << 18)
#define MAX_RELEASED_A_PROCESS 4096
#define SLOWEST_A_PROCESS 32
#define NO_MEMORY_LIMIT_PAGES (UINT64_C(1) << 40)

static void *find_value(const struct table *table, uint64_t id)
{
    return ((struct entry *)table_row(table, table_find(table, &id)))->value;
}

/* Adds a zeroed value under `id`, in place of any other. */
static void *add_value(struct table *table, uint64_t id, size_t size)
{
    AUTO_FREE void *value = calloc(1, size);
    struct entry *entry = value ? table_upsert(table, &id) : NULL;

    return entry ? entry->value = TAKE(value) : NULL;
}

struct thread *thread_find(struct recorder *recorder, uint32_t tid)
{
    if (!recorder->last_thread || recorder->last_thread->tid != tid)
        recorder->last_thread = find_value(recorder->threads, tid);
    return recorder->last_thread;
}

uint32_t thread_row(struct recorder *recorder, struct thread *thread)
{
    if (!thread || thread->row)
        return thread ? thread->row : 0;

    struct profile *profile = recorder->profile;
    struct thread_row row = {
        .process = thread->process->row,
        .host_tid = thread->tid,
        .name = profile_string(profile, thread->name),
        .cgroup = profile_string(profile, thread->cgroup),
        .tid = thread->visible_tid,
        .tid_aliases = profile_string(profile, thread->aliases),
    };
    thread->row = profile_put_thread(profile, &row);
    return thread->row;
}

uint32_t recorder_thread_row(struct recorder *recorder, uint32_t tid)
{
    return thread_row(recorder, thread_find(recorder, tid));
}

static struct namespace_ids visible_ids(const struct recorder *recorder, const struct thread_record *record)
{
    for (int i = 0; i < record->head.detail; i++)
        if (record->ids[i].namespace == recorder->settings->pid_namespace)
            return record->ids[i];
    return (struct namespace_ids){0};
}

/* NULL for the usual task, which has only the ID that we see. */
static char *format_aliases(const struct recorder *recorder, const struct thread_record *record,
                            bool of_thread)
{
    struct buffer text = {0};

    if (record->head.detail == 1 && visible_ids(recorder, record).pid)
        return NULL;
    for (int i = 0; i < record->head.detail; i++)
        buffer_printf(&text, "%u:%u ", record->ids[i].namespace,
                      of_thread ? record->ids[i].tid : record->ids[i].pid);
    return text.data;
}

uint64_t process_cpu_ns(const struct process *process)
{
    clockid_t clock = 0;

    return process->visible_pid && clock_getcpuclockid((pid_t)process->visible_pid, &clock) == 0
               ? clock_ns(clock)
               : 0;
}

void process_note_cpu(struct recorder *recorder, struct process *process, uint64_t total_ns)
{
    if (process->row && total_ns > process->cpu_before_ns)
        profile_put_usage(recorder->profile,
                          &(struct usage_row){process->row, total_ns - process->cpu_before_ns, 0});
}

static void end_process(struct recorder *recorder, struct process *process, int64_t time_ns)
{
    process->ended_ns = time_ns;
    if (process->row)
        profile_process(recorder->profile, process->row)->exited_ns = recorder_unix_ns(recorder, time_ns);
}

static uint32_t put_process_row(struct recorder *recorder, const struct thread_record *record,
                                const struct thread *forker)
{
    AUTO_FREE char *aliases = format_aliases(recorder, record, false);
    struct process_row row = {
        .started_ns = recorder_unix_ns(recorder, record->started),
        .host = profile_string(recorder->profile, recorder->host_name),
        .host_pid = record->pid,
        .pid = visible_ids(recorder, record).pid,
        .parent = forker ? forker->process->row : 0,
        .pid_aliases = profile_string(recorder->profile, aliases),
        .uid_plus_one = record->uid + 1,
        /* A child inherits its parent's secrets, and files that were named with its parent's rights. */
        .protected = record->head.flags & THREAD_HAS_NO_MEMORY ||
                     (forker && profile_process(recorder->profile, forker->process->row)->protected),
    };

    return profile_put_process(recorder->profile, &row);
}

static struct process *start_process(struct recorder *recorder, const struct thread_record *record)
{
    struct process *previous = find_value(recorder->processes, record->pid);
    struct thread *forker = record->forked_by ? thread_find(recorder, record->forked_by) : NULL;
    struct process *process = add_value(recorder->processes, record->pid, sizeof(*process));

    if (previous && !previous->ended_ns) {
        process_note_cpu(recorder, previous, record->forked_by ? 0 : record->cpu_ns);
        end_process(recorder, previous, (int64_t)record->started);
    }
    if (!process)
        return NULL;
    *process = (struct process){
        .pid = record->pid,
        .visible_pid = visible_ids(recorder, record).pid,
        .own_pid = record->ids[MAX(record->head.detail, 1) - 1].pid,
        .started = record->started,
        .row = put_process_row(recorder, record, forker),
        .pieces = {{.limit = MAX_PIECES_A_PROCESS * sizeof(struct piece)}, sizeof(struct piece)},
        .released = {{.limit = MAX_RELEASED_A_PROCESS * sizeof(struct released)}, sizeof(struct released)},
        .code_version = ++recorder->last_code_version,
        .slowest.capacity = SLOWEST_A_PROCESS,
        .is_old = !(record->head.flags & THREAD_PROCESS_IS_NEW),
        .shares_pages = record->forked_by != 0,
    };
    /* The record lacks the time of any other running thread. */
    process->cpu_before_ns =
        record->head.flags & THREAD_HAS_SIBLINGS ? process_cpu_ns(process) : record->cpu_ns;
    if (forker)
        forker->process->shares_pages = true;
    if (forker && record->head.flags & THREAD_INHERITS_MAPPINGS)
        process_inherit_mappings(recorder, process, forker->process);
    LIST_INSERT_HEAD(&recorder->all_processes, process, link);
    recorder->counts.processes++;
    return process;
}

static void rename_process(struct recorder *recorder, const struct process *process, const char *comm)
{
    text_id text = profile_string_sized(recorder->profile, comm, strnlen(comm, RECORD_COMM_SIZE));

    if (process->row)
        profile_process(recorder->profile, process->row)->comm = text;
}

static void update_process(struct recorder *recorder, struct process *process,
                           const struct thread_record *record)
{
    process->uid = record->uid;
    if (!process->row)
        return;
    rename_process(recorder, process, record->comm);

    struct process_row *row = profile_process(recorder->profile, process->row);
    row->protected |= record->head.flags & THREAD_IS_PROTECTED || row->uid_plus_one != record->uid + 1;
    row->uid_plus_one = record->uid + 1;
    process->lineage = XXH3_64bits_withSeed(record->comm, strnlen(record->comm, RECORD_COMM_SIZE),
                                            (uint64_t)record->uid << 1 | row->protected);
    if (record->memory_limit_pages < NO_MEMORY_LIMIT_PAGES)
        profile_put_usage(recorder->profile,
                          &(struct usage_row){process->row, 0, record->memory_limit_pages * page_size()});
}

static void clear_thread(struct recorder *recorder, struct thread *thread)
{
    thread_close_fault(recorder, thread);
    free(thread->cgroup);
    free(thread->aliases);
}

void take_thread(struct recorder *recorder, const struct thread_record *record)
{
    struct process *process = find_value(recorder->processes, record->pid);

    if (!process || process->started != record->started)
        process = start_process(recorder, record);
    if (!process)
        return;
    update_process(recorder, process, record);

    struct thread *thread = thread_find(recorder, record->head.tid)
                                ?: add_value(recorder->threads, record->head.tid, sizeof(*thread));
    if (!thread)
        return;
    clear_thread(recorder, thread);
    *thread = (struct thread){
        .process = process,
        .tid = record->head.tid,
        .visible_tid = visible_ids(recorder, record).tid,
        .cgroup = record->path_size ? strndup((const char *)(record + 1), record->path_size) : strdup("/"),
        .aliases = format_aliases(recorder, record, true),
    };
    memcpy(thread->name, record->name, RECORD_COMM_SIZE);
}

void take_exit(struct recorder *recorder, const struct exit_record *record)
{
    struct thread *thread = thread_find(recorder, record->head.tid);

    if (!thread)
        return;
    thread_close_fault(recorder, thread);
    thread->ended_ns = (int64_t)record->head.time;
    if (thread->tid == thread->process->pid)
        rename_process(recorder, thread->process, record->name);
    if (record->head.detail) {
        process_note_cpu(recorder, thread->process, record->cpu_ns);
        end_process(recorder, thread->process, thread->ended_ns);
    }
}

static bool ended_before(int64_t ended_ns, int64_t before_ns)
{
    return before_ns == INT64_MAX || (ended_ns && ended_ns < before_ns);
}

static void free_process(struct recorder *recorder, struct process *process)
{
    if (find_value(recorder->processes, process->pid) == process)
        table_remove(recorder->processes, table_find(recorder->processes, &(uint64_t){process->pid}));
    LIST_REMOVE(process, link);
    recorder->piece_bytes -= process->pieces.items.size;
    recorder->counts.processes--;
    recorder->mappings_changed = true;
    buffer_release(&process->pieces.items);
    buffer_release(&process->released.items);
    buffer_release(&process->slowest.faults);
    free(process);
}

void processes_sweep(struct recorder *recorder, int64_t before_ns)
{
    recorder->last_thread = NULL;
    for (uint32_t row = table_count(recorder->threads); row > 0; row--) {
        struct thread *thread = thread_in_row(recorder, row);

        if (ended_before(thread->ended_ns, before_ns) || ended_before(thread->process->ended_ns, before_ns)) {
            clear_thread(recorder, thread);
            free(thread);
            table_remove(recorder->threads, row);
        }
    }
    for (struct process *process = LIST_FIRST(&recorder->all_processes), *next; process; process = next) {
        next = LIST_NEXT(process, link);
        if (ended_before(process->ended_ns, before_ns))
            free_process(recorder, process);
    }
}

void processes_find_missed_exits(struct recorder *recorder, int64_t now_ns)
{
    struct process *process = NULL;

    LIST_FOREACH (process, &recorder->all_processes, link)
        if (!process->ended_ns && process->visible_pid && kill((pid_t)process->visible_pid, 0) < 0 &&
            errno == ESRCH)
            end_process(recorder, process, now_ns);
}
