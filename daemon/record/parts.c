#include "record/parts.h"

#include "record/renames.h"
#include "record/settings.h"

#include <errno.h>

#define SLOWEST_OVERALL 1024
#define LEDGERS_SHARE 10 /* of --max-memory */

/* Folding holds two profiles and their weights for a moment, maybe beside a full backlog. Nothing is deferred
 * then. */
int parts_init(struct parts *parts, const struct parts_host *host, size_t max_memory)
{
    const struct capture_settings *settings = capture_settings(host->capture);
    uint32_t cpu_count = capture_cpu_count(host->capture);

    struct ledgers *ledgers = parts->residency.ledgers = ledgers_new(max_memory / LEDGERS_SHARE, cpu_count);
    max_memory -= max_memory / LEDGERS_SHARE;
    if (!ledgers ||
        live_profile_new(max_memory / 7 * 2, MIN(SLOWEST_OVERALL, max_memory >> 15), &parts->live) < 0 ||
        deferral_new(max_memory / 7, &parts->deferral) < 0 ||
        tasks_new(settings, parts->live, parts->deferral, &parts->tasks) < 0)
        return -ENOMEM;
    int r = files_new(host->event, host->helper,
                      (struct files_host){live_profile_slot(parts->live), host->answered, host->context},
                      &parts->files);
    if (r < 0)
        return r;
    if (jvms_new(host->capture, parts->files, parts->live, &parts->jvms) < 0)
        return -ENOMEM;
    parts->finder = (struct place_finder){parts->live, parts->files, host->capture, parts->jvms, true};
    if (mappings_new(parts->live, parts->files, cpu_count, &parts->mappings) < 0 ||
        stacks_new(&parts->finder, cpu_count, &parts->stacks) < 0)
        return -ENOMEM;
    parts->residency =
        (struct residency){settings, parts->files, ledgers, {.live = parts->live, .tasks = parts->tasks}};
    if (file_reads_new((struct file_reads_host){host->capture, parts->live, parts->tasks, parts->files},
                       max_memory, &parts->file_reads) < 0)
        return -ENOMEM;
    parts->faults =
        (struct fault_reader){settings,      &parts->finder,    parts->tasks,      parts->mappings,
                              parts->stacks, &parts->residency, parts->file_reads, {0}};
    parts->calls =
        (struct call_reader){settings, parts->live, parts->tasks, parts->stacks, &parts->residency, 0};
    return 0;
}

void parts_release(struct parts *parts)
{
    if (parts->live)
        live_follow(parts->live, NULL);
    tasks_free(parts->tasks);
    ledgers_free(parts->residency.ledgers);
    deferral_free(parts->deferral);
    mappings_free(parts->mappings);
    stacks_free(parts->stacks);
    file_reads_free(parts->file_reads);
    jvms_free(parts->jvms);
    files_free(parts->files);
    live_profile_free(parts->live);
}

static void take_mapping(struct parts *parts, const struct mapping_record *record, uint32_t cpu)
{
    struct thread *thread = tasks_find(parts->tasks, record->head.tid);

    mappings_take(parts->mappings, thread, record, cpu);
    if (thread)
        residency_take_mapping(&parts->residency, thread, record);
    if (thread && record->head.flags & MAPPING_EXEC)
        jvms_take_mapping(parts->jvms, thread->process, record->start);
}

/* No cached frame outlasts the copy of code that it came from. */
static void take_runtime_code(struct parts *parts, const struct runtime_code_record *record, size_t size)
{
    struct thread *thread = tasks_find(parts->tasks, record->head.tid);
    size_t old_size = 0;
    const void *old = files_runtime_code(parts->files, record->id, &old_size);

    if (thread && old && (old_size != size - sizeof(*record) || memcmp(old, record + 1, old_size) != 0))
        space_code_has_changed(&thread->process->space);
    if (files_take_runtime_code(parts->files, record, size)) {
        capture_forget_sent_code(parts->finder.capture);
        stacks_forget_rows(parts->stacks);
    }
}

int parts_read(struct parts *parts, const struct record *record, size_t size, uint32_t cpu)
{
    struct tasks *tasks = parts->tasks;

    switch (record->type) {
    case RECORD_RUN:
        return faults_take_run(&parts->faults, tasks_find(tasks, record->tid), (const void *)record, cpu);
    case RECORD_FAULT:
    case RECORD_FAULT_WITH_STACK:
        return faults_take_start(&parts->faults, tasks_find(tasks, record->tid), (const void *)record, cpu);
    case RECORD_FAULT_END:
        faults_take_end(&parts->faults, tasks_find(tasks, record->tid), (const void *)record);
        break;
    case RECORD_CALL:
        return calls_take(&parts->calls, tasks_find(tasks, record->tid), (const void *)record, size, cpu);
    case RECORD_MAPPING:
        take_mapping(parts, (const void *)record, cpu);
        break;
    case RECORD_STACK_BYTES:
        stacks_take_bytes(parts->stacks, record, size, cpu);
        break;
    case RECORD_KERNEL_STACK:
        stacks_take_kernel_frames(parts->stacks, (const void *)record, cpu);
        break;
    case RECORD_RUNTIME_FRAMES:
        stacks_take_runtime_frames(parts->stacks, (const void *)record, size, cpu);
        break;
    case RECORD_RUNTIME_CODE:
        take_runtime_code(parts, (const void *)record, size);
        break;
    case RECORD_FILE:
    case RECORD_FILE_PAGES:
    case RECORD_SWAP_IN:
        file_reads_take(parts->file_reads, tasks_find(tasks, record->tid), record);
        break;
    case RECORD_THREAD:
        residency_take_thread(&parts->residency, (const void *)record);
        tasks_take_thread(tasks, (const void *)record);
        break;
    case RECORD_RENAME:
        renames_take(parts->live, tasks, (const void *)record, parts->faults.settings->may_sample);
        break;
    case RECORD_SETTING:
        settings_take(parts->live, tasks_find(tasks, record->tid), (const void *)record, size);
        break;
    case RECORD_EXIT:
        residency_take_exit(&parts->residency, tasks_find(tasks, record->tid), (const void *)record);
        tasks_take_exit(tasks, (const void *)record);
        break;
    default:
        break;
    }
    return 0;
}
