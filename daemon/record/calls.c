#include "record/calls.h"

#include "live/page.h"
#include "record/call_names.h"

#include <errno.h>
#include <sys/syscall.h>

/* A piece that was used only here and there cannot have given back more pages than it took. */
static uint32_t faults_explained(const struct piece *piece)
{
    return piece->faults < (piece->touched.end - piece->touched.start) / page_size() / 2 ? piece->faults
                                                                                         : UINT32_MAX;
}

/* Remembers who gave back the pages of `range` that may have been in memory. */
static void note_release(const struct call_reader *reader, const struct thread *thread,
                         const struct call_record *record, struct range range)
{
    static const uint8_t calls[CALL_RESCAN] = {
        [CALL_MMAP] = RELEASE_MMAP, [CALL_MUNMAP] = RELEASE_MUNMAP,   [CALL_MREMAP] = RELEASE_MREMAP,
        [CALL_BRK] = RELEASE_BRK,   [CALL_MADVISE] = RELEASE_MADVISE,
    };
    struct process *process = thread->process;
    int64_t now = live_unix_ns(reader->live, record->head.time);
    struct release_row release = {
        .stack = thread->call_stack,
        .call = calls[record->head.detail],
        .span = {now, now},
        .calls = 1,
        .bytes = range.end - range.start,
        .largest_bytes = range.end - range.start,
        .time_ns = record->duration,
    };
    uint32_t row = 0;

    if (!reader->settings->timing || range.start >= range.end)
        return;
    RANGES_FOREACH_IN(&process->space.pieces, range, const struct piece, piece)
    {
        struct range pages = range_overlap(range, range_overlap(piece->range, piece->touched));

        /* The loader maps a library's segments over a first mapping of the whole. */
        if (pages.start >= pages.end || (record->head.detail == CALL_MMAP && piece_backing(piece)))
            continue;
        row = row ?: process_rows_put_release(process->rows, release);
        space_add_released(&process->space, &(struct released){pages, piece_backing(piece), now, row,
                                                               faults_explained(piece), release.call});
    }
}

/* Pages that a call brought in can be given back, although none of them faulted. */
static void note_populated(struct address_space *space, struct range range)
{
    range.start = page_start(range.start);
    RANGES_FOREACH_IN(&space->pieces, range, struct piece, piece)
    piece_touch(piece, range, (range.end - range.start) / page_size());
}

static uint32_t untraced_stack(struct profile *profile, const struct call_record *record, uint32_t stack)
{
    int number = record->head.flags - 1;

    if (number < 0)
        return 0;
    /* The stack that is left after an exec is the new program's. */
    return stack_in_call(profile, number == SYS_execve || number == SYS_execveat ? 0 : stack, number);
}

static void count_untraced(struct call_reader *reader, struct thread *thread,
                           const struct call_record *record, uint32_t stack)
{
    int64_t now = live_unix_ns(reader->live, record->head.time);
    struct recorded_fault fault = {
        .row = {.bucket_ns = live_bucket_ns(now),
                .thread = thread ? thread_row(reader->tasks, thread) : 0,
                .stack = stack,
                .mode = MODE_KERNEL,
                .flags = FAULT_UNTRACED,
                .span = {now, now}},
    };

    for (int severity = SEVERITY_MINOR; severity <= SEVERITY_MAJOR; severity++) {
        fault.row.severity = severity;
        fault.row.count = severity == SEVERITY_MINOR ? record->untraced_minor : record->untraced_major;
        reader->untraced += fault.row.count;
        if (fault.row.count && thread)
            process_rows_add_fault(thread->process->rows, &fault);
        else if (fault.row.count)
            live_add_fault(reader->live, &fault, NULL);
    }
}

int calls_take(struct call_reader *reader, struct thread *thread, const struct call_record *record,
               size_t size, uint32_t cpu)
{
    struct stack_request request = {&record->head, &record->stack, NULL, cpu};
    struct range range = {record->start, record->end};
    uint32_t stack = 0, in_call = 0;

    if (thread && size >= sizeof(*record) && record->stack.ip &&
        stacks_resolve(reader->stacks, thread->process, &request, &stack) < 0)
        return -EAGAIN;
    if (record->untraced_minor || record->untraced_major) {
        in_call = untraced_stack(live_rows(reader->live), record, stack);
        count_untraced(reader, thread, record, in_call);
    }
    if (!thread)
        return 0;

    struct address_space *space = &thread->process->space;
    thread->call_stack = stack;
    residency_take_call(reader->residency, thread, record, in_call);
    if (record->head.detail == CALL_BRK) {
        note_release(reader, thread, record, (struct range){range.end, space->heap_end});
        space_move_heap_end(space, (struct range){page_start(range.start + page_size() - 1), range.end},
                            stack);
    } else if (record->head.detail == CALL_OTHER) {
        note_populated(space, range);
    } else if (record->effect != EFFECT_MOVES) {
        note_release(reader, thread, record, range);
    }
    if (record->clears)
        space_replace(space, range, NULL);
    return 0;
}
