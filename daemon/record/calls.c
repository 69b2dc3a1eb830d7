/* Finished system calls: the pages that they gave back, and the heap's end. */
#include "record/call_names.h"
#include "record/stacks.h"

#include <errno.h>
#include <sys/syscall.h>

static uint32_t count_release(struct recorder *recorder, const struct thread *thread,
                              const struct call_record *record, uint64_t bytes)
{
    static const uint8_t calls[CALL_RESCAN] = {
        [CALL_MMAP] = RELEASE_MMAP, [CALL_MUNMAP] = RELEASE_MUNMAP,   [CALL_MREMAP] = RELEASE_MREMAP,
        [CALL_BRK] = RELEASE_BRK,   [CALL_MADVISE] = RELEASE_MADVISE,
    };
    int64_t now = recorder_unix_ns(recorder, record->head.time);
    struct release_row row = {
        .process = thread->process->row,
        .stack = thread->call_stack,
        .call = calls[record->head.detail],
        .span = {now, now},
        .calls = 1,
        .bytes = bytes,
        .largest_bytes = bytes,
        .time_ns = record->duration,
    };

    return profile_put_release(recorder->profile, &row);
}

static struct range overlap(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

/* Remembers who gave back the pages of `range` that may have been in memory. */
static void note_release(struct recorder *recorder, const struct thread *thread,
                         const struct call_record *record, struct range range)
{
    struct process *process = thread->process;
    uint32_t row = 0;

    for (size_t i = ranges_search(&process->pieces, range.start); i < ranges_count(&process->pieces); i++) {
        const struct piece *piece = ranges_at(&process->pieces, i);
        struct range pages = overlap(range, overlap(piece->range, piece->touched));

        if (piece->range.start >= range.end)
            break;
        /* The loader maps a library's segments over a first mapping of the whole. */
        if (pages.start >= pages.end || (record->head.detail == CALL_MMAP && piece->file))
            continue;
        row = row ?: count_release(recorder, thread, record, range.end - range.start);

        struct released released = {pages, piece->file, recorder_unix_ns(recorder, record->head.time), row};
        if (ranges_put(&process->released, &released) == -ENOBUFS) {
            buffer_clear(&process->released.items);
            ranges_put(&process->released, &released);
        }
    }
}

static void move_heap_end(struct recorder *recorder, const struct thread *thread,
                          const struct call_record *record)
{
    struct process *process = thread->process;
    uint64_t start = page_start(record->start + page_size() - 1), old_end = MAX(process->heap_end, start);
    const struct piece *last = old_end > start ? piece_at(process, old_end - 1) : NULL;
    struct range grown = {old_end, record->end}, shrunk = {record->end, old_end};
    struct piece heap = {grown,
                         {UINT64_MAX, 0},
                         .origin = thread->call_stack,
                         .flags = MAPPING_READ | MAPPING_WRITE | MAPPING_HEAP};

    process->heap_end = record->end;
    if (record->end < old_end) {
        if (recorder->settings->timing)
            note_release(recorder, thread, record, shrunk);
        replace_range(recorder, process, shrunk, NULL);
        return;
    }
    if (last && last->flags == heap.flags) {
        heap = *last;
        heap.range.end = record->end;
        heap.row = 0;
    }
    replace_range(recorder, process, grown, &heap);
}

/* Pages that a call brought in can be given back, although none of them faulted. */
static void note_populated(struct process *process, struct range range)
{
    for (size_t i = ranges_search(&process->pieces, range.start); i < ranges_count(&process->pieces); i++) {
        struct piece *piece = ranges_at(&process->pieces, i);

        if (piece->range.start >= range.end)
            break;
        piece->touched.start = MIN(piece->touched.start, page_start(range.start));
        piece->touched.end = MAX(piece->touched.end, range.end);
    }
}

static uint32_t untraced_stack(struct profile *profile, const struct call_record *record, uint32_t stack)
{
    int number = record->head.flags - 1;

    if (number < 0)
        return 0;
    /* The stack that is left after an exec is the new program's. */
    return stack_in_call(profile, number == SYS_execve || number == SYS_execveat ? 0 : stack, number);
}

int take_call(struct recorder *recorder, const struct call_record *record, uint32_t cpu)
{
    struct thread *thread = thread_find(recorder, record->head.tid);
    struct stack_request request = {&record->head, &record->stack, NULL, cpu};
    uint32_t stack = 0;

    if (thread) /* before the call changes what a skipped fault is linked to */
        thread_close_fault(recorder, thread);
    if (thread && record->stack.ip && stacks_resolve(recorder, thread->process, &request, &stack) == -EAGAIN)
        return -EAGAIN;
    if (record->untraced_minor || record->untraced_major)
        count_untraced(recorder, thread, record, untraced_stack(recorder->profile, record, stack));
    if (!thread)
        return 0;
    thread->call_stack = stack;
    if (record->head.detail == CALL_BRK)
        move_heap_end(recorder, thread, record);
    else if (record->head.detail == CALL_OTHER && record->start < record->end)
        note_populated(thread->process, (struct range){record->start, record->end});
    else if (recorder->settings->timing && record->start < record->end)
        note_release(recorder, thread, record, (struct range){record->start, record->end});
    return 0;
}
