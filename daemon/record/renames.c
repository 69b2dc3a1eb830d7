#include "record/renames.h"

#define MAX_RENAMES 1024 /* for each process, under a budget: some name a thread after each job */

void renames_take(struct live_profile *live, struct tasks *tasks, const struct rename_record *record,
                  bool may_sample)
{
    struct process *process = tasks_find_process(tasks, record->pid);
    const struct thread *known = tasks_find(tasks, record->head.tid);
    struct profile *profile = live_rows(live);

    if (!process || process->ended_ns || LIST_EMPTY(&process->threads) ||
        (may_sample && ++process->renames > MAX_RENAMES))
        return;

    int64_t now_ns = live_unix_ns(live, record->head.time);
    text_id name = profile_string_sized(profile, record->name, strnlen(record->name, RECORD_COMM_SIZE));
    struct thread_row row = {
        .host_tid = record->head.tid,
        .name = name,
        .cgroup = profile_string(profile, (known ?: LIST_FIRST(&process->threads))->cgroup),
        .comm = record->head.tid == process->pid ? name : process_rows_process(process->rows)->comm,
        .tid = known ? known->visible_tid : 0,
        .tid_aliases = known ? profile_string(profile, known->aliases) : 0,
    };
    struct recorded_fault none = {.row = {.bucket_ns = live_bucket_ns(now_ns),
                                          .thread = process_rows_put_thread(process->rows, row),
                                          .flags = FAULT_UNTRACED,
                                          .span = {now_ns, now_ns}}};

    process_rows_add_fault(process->rows, &none);
}
