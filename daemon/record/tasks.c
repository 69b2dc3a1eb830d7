#include "record/tasks.h"

#include "base/clock.h"
#include "base/table.h"
#include "live/page.h"
#include "record/identity.h"
#include "record/process_roots.h"

#include <errno.h>
#include <signal.h>

#define MAX_THREADS (1 << 20)
#define MAX_PROCESSES (1 << 18)
#define NO_MEMORY_LIMIT_PAGES (UINT64_C(1) << 40)

struct entry {
    uint64_t id;
    void *value;
};

TAILQ_HEAD(process_list, process);

struct tasks {
    const struct capture_settings *settings;
    struct live_profile *live;
    struct deferral *deferral;
    struct table *threads;   /* struct entry, by tid */
    struct table *processes; /* struct entry, by PID: the latest of each */
    struct process_list running, ended;
    TAILQ_HEAD(, thread) ended_threads;
    struct thread *last_thread;
    struct space_totals spaces;
    uint32_t process_count;
};

#define PROCESSES_FOREACH(tasks, process) \
    for (int process##_has_ended = 0; process##_has_ended < 2; process##_has_ended++) \
        for (struct process * (process) = \
                 TAILQ_FIRST(process##_has_ended ? &(tasks)->ended : &(tasks)->running); \
             (process); (process) = TAILQ_NEXT(process, link))

int tasks_new(const struct capture_settings *settings, struct live_profile *live, struct deferral *deferral,
              struct tasks **out)
{
    struct tasks *tasks = malloc(sizeof(*tasks));

    if (!tasks)
        return -ENOMEM;
    *tasks = (struct tasks){.settings = settings, .live = live, .deferral = deferral};
    TAILQ_INIT(&tasks->running);
    TAILQ_INIT(&tasks->ended);
    TAILQ_INIT(&tasks->ended_threads);
    if (table_new(sizeof(struct entry), sizeof(uint64_t), MAX_PROCESSES, &tasks->processes) < 0 ||
        table_new(sizeof(struct entry), sizeof(uint64_t), MAX_THREADS, &tasks->threads) < 0) {
        tasks_free(tasks);
        return -ENOMEM;
    }
    *out = tasks;
    return 0;
}

static void *find_value(const struct table *table, uint64_t id)
{
    return ((struct entry *)table_row(table, table_find(table, &id)))->value;
}

/* Adds a value under `id`, in place of any other. The caller fills it in. */
static void *add_value(struct table *table, uint64_t id, size_t size)
{
    AUTO_FREE void *value = malloc(size);
    struct entry *entry = value ? table_upsert(table, &id) : NULL;

    return entry ? entry->value = TAKE(value) : NULL;
}

static void remove_value(struct table *table, uint64_t id, const void *value)
{
    uint32_t row = table_find(table, &id);

    if (((struct entry *)table_row(table, row))->value == value)
        table_remove(table, row);
}

struct thread *tasks_find(struct tasks *tasks, uint32_t tid)
{
    if (!tasks->last_thread || tasks->last_thread->tid != tid)
        tasks->last_thread = find_value(tasks->threads, tid);
    return tasks->last_thread;
}

struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid)
{
    return find_value(tasks->processes, pid);
}

uint32_t tasks_process_count(const struct tasks *tasks)
{
    return tasks->process_count;
}

void tasks_visit_running(struct tasks *tasks, void (*visit)(void *context, struct process *process),
                         void *context)
{
    for (struct process *process = TAILQ_FIRST(&tasks->running); process; process = TAILQ_NEXT(process, link))
        visit(context, process);
}

uint32_t thread_row(const struct tasks *tasks, struct thread *thread)
{
    if (thread->row)
        return thread->row;

    struct profile *profile = live_rows(tasks->live);
    struct thread_row row = {
        .host_tid = thread->tid,
        .name = profile_string(profile, thread->name),
        .cgroup = profile_string(profile, thread->cgroup),
        .comm = profile_string(profile, thread->comm),
        .tid = thread->visible_tid,
        .tid_aliases = profile_string(profile, thread->aliases),
    };
    return thread->row = process_rows_put_thread(thread->process->rows, row);
}

uint32_t thread_profile_row(struct tasks *tasks, struct thread *thread)
{
    if (process_may_have_own_rows(tasks, thread->process))
        process_write_rows(tasks, thread->process);
    return process_rows_write_thread(thread->process->rows, thread_row(tasks, thread));
}

void process_write_rows(struct tasks *tasks, struct process *process)
{
    deferral_write(tasks->deferral, process->deferred);
}

bool process_may_have_own_rows(const struct tasks *tasks, const struct process *process)
{
    return deferral_is_within_share(tasks->deferral, process->deferred);
}

bool process_is_in_flood(const struct process *process)
{
    return deferred_is_in_flood(process->deferred);
}

void thread_close_fault(struct thread *thread)
{
    if (thread->open.fault.row.count)
        process_rows_add_fault(thread->process->rows, &thread->open.fault);
    thread->open.fault.row.count = 0;
}

void thread_close_run(struct thread *thread)
{
    if (thread->last_run.count)
        process_rows_add_run(thread->process->rows, &thread->last_run);
    thread->last_run.count = 0;
}

static uint64_t process_cpu_ns(const struct process *process)
{
    pid_t pid = (pid_t)process->owner.visible_pid;
    clockid_t clock = 0;

    return pid && clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

static void note_cpu(struct process *process, uint64_t total_ns)
{
    if (total_ns > process->cpu_before_ns)
        process_rows_put_usage(process->rows, total_ns - process->cpu_before_ns, 0);
}

static void end_process(struct tasks *tasks, struct process *process, int64_t time_ns)
{
    if (process->ended_ns)
        return;
    process->ended_ns = time_ns;
    ledger_free(TAKE(process->memory.ledger));
    process_rows_process(process->rows)->exited_ns = live_unix_ns(tasks->live, time_ns);
    TAILQ_REMOVE(&tasks->running, process, link);
    TAILQ_INSERT_TAIL(&tasks->ended, process, link);
}

/* A forked child has its parent's memory, and so its secrets, until it calls exec. */
static struct deferred_process *open_rows(struct tasks *tasks, const struct thread_record *record,
                                          struct process *parent)
{
    AUTO_FREE char *aliases = format_aliases(tasks->settings, record, false);
    const struct process_row *forker = parent ? process_rows_process(parent->rows) : &(struct process_row){0};
    struct process_row row = {
        .started_ns = live_unix_ns(tasks->live, record->started),
        .host = live_host(tasks->live),
        .host_pid = record->pid,
        .pid = visible_ids(tasks->settings, record).pid,
        .pid_aliases = profile_string(live_rows(tasks->live), aliases),
        .allocator = forker->allocator,
        .settings = forker->settings,
        .binary = record->binary,
        .uid_plus_one = record->uid + 1,
        .protected = record->head.flags & THREAD_HAS_NO_MEMORY || forker->protected,
    };

    return deferral_open(tasks->deferral, tasks->live, &row, parent ? parent->rows : NULL,
                         record->head.flags & THREAD_PROCESS_IS_NEW, (int64_t)record->head.time);
}

static void note_fork(struct process *parent, uint64_t duration_ns)
{
    struct process_row *row = process_rows_process(parent->rows);

    parent->shares_pages = true;
    row->forks += duration_ns != 0;
    row->fork_ns += duration_ns;
}

static struct process *start_process(struct tasks *tasks, const struct thread_record *record)
{
    struct process *previous = find_value(tasks->processes, record->pid);
    const struct thread *forker = record->forked_by ? tasks_find(tasks, record->forked_by) : NULL;
    struct process *parent = forker ? forker->process : NULL;

    if (previous && !previous->ended_ns) {
        note_cpu(previous, record->forked_by ? 0 : record->cpu_ns);
        end_process(tasks, previous, (int64_t)record->started);
    }
    struct process *process = add_value(tasks->processes, record->pid, sizeof(*process));
    struct deferred_process *deferred = process ? open_rows(tasks, record, parent) : NULL;
    if (!deferred) {
        if (process)
            remove_value(tasks->processes, record->pid, process);
        free(process);
        return NULL;
    }
    *process = (struct process){
        .pid = record->pid,
        .started = record->started,
        .owner = {.process = record->started * 31 + record->pid,
                  .visible_pid = visible_ids(tasks->settings, record).pid,
                  .own_pid = record->ids[MAX(record->head.detail, 1) - 1].pid,
                  .started_ns = live_unix_ns(tasks->live, record->started)},
        .rows = deferred_rows(deferred),
        .is_old = !(record->head.flags & THREAD_PROCESS_IS_NEW),
        .shares_pages = record->forked_by != 0,
        .deferred = deferred,
    };
    space_init(&process->space, &tasks->spaces);
    /* The record lacks the time of any other running thread. */
    process->cpu_before_ns =
        record->head.flags & THREAD_HAS_SIBLINGS ? process_cpu_ns(process) : record->cpu_ns;
    if (parent)
        note_fork(parent, record->fork_ns);
    if (parent && record->head.flags & THREAD_INHERITS_MAPPINGS)
        space_inherit(&process->space, &parent->space);
    process_memory_start(&process->memory, parent ? &parent->memory : NULL, record,
                         process_is_in_flood(process));
    TAILQ_INSERT_TAIL(&tasks->running, process, link);
    tasks->process_count++;
    return process;
}

static void rename_process(struct tasks *tasks, struct process *process, const char *comm)
{
    text_id text = profile_string_sized(live_rows(tasks->live), comm, strnlen(comm, RECORD_COMM_SIZE));

    process_rows_process(process->rows)->comm = text;
}

static void update_process(struct tasks *tasks, struct process *process, const struct thread_record *record)
{
    process->owner.uid = record->uid;
    rename_process(tasks, process, record->comm);

    struct process_row *row = process_rows_process(process->rows);
    row->protected |= record->head.flags & THREAD_IS_PROTECTED || row->uid_plus_one != record->uid + 1;
    row->uid_plus_one = record->uid + 1;
    if (record->memory_limit_pages < NO_MEMORY_LIMIT_PAGES)
        process_rows_put_usage(process->rows, 0, record->memory_limit_pages * page_size());
}

static void clear_thread(struct tasks *tasks, struct thread *thread)
{
    thread_close_fault(thread);
    thread_close_run(thread);
    LIST_REMOVE(thread, siblings);
    if (thread->ended_ns)
        TAILQ_REMOVE(&tasks->ended_threads, thread, ended_link);
    free(thread->cgroup);
    free(thread->aliases);
}

void tasks_take_thread(struct tasks *tasks, const struct thread_record *record)
{
    struct process *process = find_value(tasks->processes, record->pid);

    if (!process || process->started != record->started)
        process = start_process(tasks, record);
    if (!process)
        return;
    update_process(tasks, process, record);

    struct thread *thread = tasks_find(tasks, record->head.tid);
    if (thread)
        clear_thread(tasks, thread);
    else if (!(thread = add_value(tasks->threads, record->head.tid, sizeof(*thread))))
        return;
    *thread = (struct thread){
        .process = process,
        .tid = record->head.tid,
        .visible_tid = visible_ids(tasks->settings, record).tid,
        .cgroup = format_cgroup(tasks->settings, record),
        .aliases = format_aliases(tasks->settings, record, true),
    };
    memcpy(thread->name, record->name, RECORD_COMM_SIZE);
    memcpy(thread->comm, record->comm, RECORD_COMM_SIZE);
    LIST_INSERT_HEAD(&process->threads, thread, siblings);
}

void tasks_take_exit(struct tasks *tasks, const struct exit_record *record)
{
    struct thread *thread = tasks_find(tasks, record->head.tid);

    if (!thread)
        return;
    thread_close_fault(thread);
    thread_close_run(thread);
    if (!thread->ended_ns)
        TAILQ_INSERT_TAIL(&tasks->ended_threads, thread, ended_link);
    thread->ended_ns = (int64_t)record->head.time;
    if (thread->tid == thread->process->pid && strncmp(thread->name, record->name, RECORD_COMM_SIZE) != 0)
        rename_process(tasks, thread->process, record->name);
    if (record->head.detail) {
        note_cpu(thread->process, record->cpu_ns);
        end_process(tasks, thread->process, thread->ended_ns);
    }
}

static void free_thread(struct tasks *tasks, struct thread *thread)
{
    clear_thread(tasks, thread);
    remove_value(tasks->threads, thread->tid, thread);
    tasks->last_thread = NULL;
    free(thread);
}

static void free_process(struct tasks *tasks, struct process *process)
{
    for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, siblings);
        free_thread(tasks, thread);
    }
    remove_value(tasks->processes, process->pid, process);
    TAILQ_REMOVE(&tasks->ended, process, link);
    tasks->process_count--;
    space_release(&process->space);
    deferral_close(tasks->deferral, process->deferred, process->ended_ns);
    free(process);
}

void tasks_forget_ended(struct tasks *tasks, int64_t before_ns)
{
    for (struct thread *thread = TAILQ_FIRST(&tasks->ended_threads), *next;
         thread && thread->ended_ns < before_ns; thread = next) {
        next = TAILQ_NEXT(thread, ended_link);
        free_thread(tasks, thread);
    }
    for (struct process *process = TAILQ_FIRST(&tasks->ended), *next;
         process && process->ended_ns < before_ns; process = next) {
        next = TAILQ_NEXT(process, link);
        free_process(tasks, process);
    }
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    while (!TAILQ_EMPTY(&tasks->running))
        end_process(tasks, TAILQ_FIRST(&tasks->running), 1);
    tasks_forget_ended(tasks, INT64_MAX);
    table_free(tasks->threads);
    table_free(tasks->processes);
    free(tasks);
}

/* A process that is gone may have records on their way, its exit among them. It ends once those are read. */
void tasks_find_missed_exits(struct tasks *tasks, int64_t read_ns)
{
    for (struct process *process = TAILQ_FIRST(&tasks->running), *next; process; process = next) {
        next = TAILQ_NEXT(process, link);
        if (process->gone_ns && process->gone_ns < read_ns)
            end_process(tasks, process, process->gone_ns);
        else if (!process->gone_ns && process->owner.visible_pid &&
                 kill((pid_t)process->owner.visible_pid, 0) < 0 && errno == ESRCH)
            process->gone_ns = clock_ns(CLOCK_MONOTONIC);
    }
}

static struct thread *thread_in_row(const struct tasks *tasks, uint32_t row)
{
    return ((struct entry *)table_row(tasks->threads, row))->value;
}

void tasks_close_runs(struct tasks *tasks, int64_t before_ns)
{
    TABLE_FOREACH (tasks->threads, row) {
        struct thread *thread = thread_in_row(tasks, row);

        if (thread->last_run.span.last_ns < live_unix_ns(tasks->live, before_ns))
            thread_close_run(thread);
    }
}

bool tasks_mappings_have_changed(struct tasks *tasks)
{
    bool has_changed = tasks->spaces.has_changed;

    tasks->spaces.has_changed = false;
    return has_changed;
}

void tasks_mark_files(const struct tasks *tasks, struct files *files)
{
    PROCESSES_FOREACH (tasks, process) {
        files_mark_generated(files, &process->owner);
        RANGES_FOREACH (&process->space.pieces, const struct piece, piece)
            file_mark(files, piece->file);
    }
    TABLE_FOREACH (tasks->threads, row) {
        struct thread *thread = thread_in_row(tasks, row);

        if (thread->open.fault.row.count)
            file_mark(files, thread->open.file);
        /* The kernel side describes a mapping again once it is gone, so its file need not be held for it. */
        for (struct piece *known = thread->known_mappings; known < thread->known_mappings + KNOWN_MAPPINGS;
             known++) {
            const struct piece *piece = ranges_from(&thread->process->space.pieces, known->range.start);

            if (known->file && (!piece || piece->range.start >= known->range.end))
                *known = (struct piece){0};
            file_mark(files, known->file);
        }
    }
}

void tasks_visit_roots(struct tasks *tasks, root_visitor *visitor, void *state)
{
    PROCESSES_FOREACH (tasks, process)
        process_visit_roots(process, visitor, state);
}

void tasks_close_all(struct tasks *tasks)
{
    struct process *process = NULL;

    TABLE_FOREACH (tasks->threads, row) {
        thread_close_fault(thread_in_row(tasks, row));
        thread_close_run(thread_in_row(tasks, row));
    }
    TAILQ_FOREACH(process, &tasks->running, link)
    note_cpu(process, process_cpu_ns(process));
}

void tasks_export_slowest(const struct tasks *tasks)
{
    PROCESSES_FOREACH (tasks, process)
        process_rows_export_slowest(process->rows);
}
