#include "recordings/formats/perf_mappings.h"

#include "base/table.h"
#include "recordings/input/scan.h"

#include <errno.h>

#define MAX_BYTES ((size_t)256 << 20)
#define MAX_PROCESSES (1U << 22)

struct process {
    int32_t pid;
    /* end of key */
    struct ranges mappings;
};

static void forget(struct perf_mappings *mappings, int32_t pid)
{
    struct process *process = table_lookup(mappings->processes, &pid);

    if (!process)
        return;
    mappings->bytes -= ranges_bytes(&process->mappings);
    ranges_release(&process->mappings);
}

static struct ranges *mappings_of(struct perf_mappings *mappings, int32_t pid)
{
    struct process *process = table_upsert(mappings->processes, &pid);

    if (!process)
        return NULL;
    process->mappings.item_size = sizeof(struct perf_mapping);
    process->mappings.max_bytes = SIZE_MAX;
    return &process->mappings;
}

/* "PID/TID: [0xSTART(0xSIZE) @ OFFSET ...]: PERMISSIONS NAME" */
static int take_mmap(struct perf_mappings *mappings, struct profile *profile, const char *at)
{
    uint64_t start = 0, size = 0, offset = 0;
    int32_t pid = 0;

    if (!scan_id(&at, &pid))
        return 0;
    at = skip_blanks(skip_word(at));
    if (!scan_char(&at, '[') || !scan_hex(&at, &start) || !scan_char(&at, '(') || !scan_hex(&at, &size) ||
        !scan_text(&at, ") @ ") || !scan_hex(&at, &offset) || !strstr(at, "]: ") || start + size <= start)
        return 0;
    const char *name = skip_blanks(skip_word(strstr(at, "]: ") + 3));
    name = streq(name, "//anon") ? "[anon]" : name;
    struct perf_mapping mapping = {
        .range = {start, start + size},
        .file_origin = start - offset,
        .name = profile_string_sized(profile, name, MIN(strlen(name), PROFILE_MAX_TEXT / 4)),
        .is_file = *name == '/',
    };
    struct ranges *ranges = mappings_of(mappings, pid);
    if (!ranges)
        return -ENOMEM;
    size_t before = ranges_bytes(ranges);
    ranges_clear(ranges, start, start + size);
    int r = mappings->bytes >= MAX_BYTES || mapping.range.start >= mapping.range.end ||
                    ranges_put(ranges, &mapping)
                ? 0
                : -ENOMEM;
    mappings->bytes += ranges_bytes(ranges) - before;
    return r;
}

/* "(PID:TID):(PARENT_PID:PARENT_TID)" */
static int take_fork(struct perf_mappings *mappings, const char *at)
{
    int32_t pid = 0, tid = 0, parent_pid = 0;

    if (!scan_char(&at, '(') || !scan_id(&at, &pid) || !scan_char(&at, ':') || !scan_id(&at, &tid) ||
        !scan_text(&at, "):(") || !scan_id(&at, &parent_pid) || pid == parent_pid)
        return 0;
    forget(mappings, pid);
    struct ranges *child = mappings_of(mappings, pid);
    const struct process *parent = table_lookup(mappings->processes, &parent_pid);
    if (!child)
        return -ENOMEM;
    if (!parent || !ranges_bytes(&parent->mappings) || mappings->bytes >= MAX_BYTES)
        return 0;
    int r = ranges_copy(child, &parent->mappings);
    mappings->bytes += ranges_bytes(child);
    return r;
}

static int32_t pid_of(const struct task *task)
{
    return task->tgid > 0 ? task->tgid : task->tid;
}

int perf_mappings_apply(struct perf_mappings *mappings, struct profile *profile, const struct event *record)
{
    if (!mappings->processes &&
        table_new(sizeof(struct process), sizeof(int32_t), MAX_PROCESSES, &mappings->processes) < 0)
        return -ENOMEM;
    if (starts_with(record->name.text, "PERF_RECORD_MMAP"))
        return take_mmap(mappings, profile, record->payload);
    if (slice_is(record->name, "PERF_RECORD_FORK"))
        return take_fork(mappings, slice_end(record->name));
    if (starts_with(record->name.text, "PERF_RECORD_COMM exec"))
        forget(mappings, pid_of(&record->task));
    return 0;
}

const struct perf_mapping *perf_mappings_find(const struct perf_mappings *mappings, const struct task *task,
                                              uint64_t address)
{
    int32_t pid = pid_of(task);
    const struct process *process = mappings->processes ? table_lookup(mappings->processes, &pid) : NULL;

    return process ? ranges_find(&process->mappings, address) : NULL;
}

void perf_mappings_release(struct perf_mappings *mappings)
{
    for (uint32_t id = 1; mappings->processes && id <= table_count(mappings->processes); id++)
        ranges_release(&((struct process *)table_row(mappings->processes, id))->mappings);
    table_free(mappings->processes);
}
