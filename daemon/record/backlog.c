#include "record/backlog.h"

#include <errno.h>

struct backlog_entry {
    uint32_t size;
    uint32_t cpu;
    struct record record[];
};

static const struct backlog_entry *first_entry(const struct backlog *backlog)
{
    return backlog->start < backlog->records.size ? (const void *)(backlog->records.data + backlog->start)
                                                  : NULL;
}

const struct record *backlog_first(const struct backlog *backlog)
{
    return first_entry(backlog) ? first_entry(backlog)->record : NULL;
}

void backlog_release(struct backlog *backlog)
{
    buffer_release(&backlog->records);
    backlog->start = 0;
}

void backlog_replay(struct backlog *backlog, size_t most)
{
    for (const struct backlog_entry *entry; (entry = first_entry(backlog));) {
        bool may_wait = backlog->records.size - backlog->start <= most;

        if (backlog->read(backlog->context, entry->record, entry->size, entry->cpu, may_wait) == -EAGAIN)
            break;
        backlog->start += sizeof(*entry) + roundup(entry->size, 8);
    }
    if (!first_entry(backlog)) {
        backlog_release(backlog);
    } else if (backlog->start > backlog->max_bytes / 8) {
        buffer_drop_front(&backlog->records, backlog->start);
        backlog->start = 0;
    }
}

void backlog_add(struct backlog *backlog, const struct record *record, size_t size, uint32_t cpu)
{
    static const char padding[8];

    if (backlog->records.size > backlog->max_bytes)
        backlog_replay(backlog, backlog->max_bytes / 4 * 3);
    if (buffer_reserve(&backlog->records, sizeof(struct backlog_entry) + roundup(size, 8)) < 0) {
        backlog_replay(backlog, 0);
        backlog->read(backlog->context, record, size, cpu, false);
        return;
    }
    buffer_append(&backlog->records, &(struct backlog_entry){size, cpu}, sizeof(struct backlog_entry));
    buffer_append(&backlog->records, record, size);
    buffer_append(&backlog->records, padding, roundup(size, 8) - size);
}
