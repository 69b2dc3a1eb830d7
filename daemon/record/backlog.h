/* Records must be read in order, so one that waits for a worker holds up the rest. They wait here. */
#pragma once

#include "base/buffer.h"
#include "records.h"

/* Returns -EAGAIN, having done nothing, if it must wait and `may_wait`. */
typedef int record_reader(void *context, const struct record *record, size_t size, uint32_t cpu,
                          bool may_wait);

/* Set the first three, and zero the rest. */
struct backlog {
    record_reader *read;
    void *context;
    size_t max_bytes;
    struct buffer records;
    size_t start;
};

/* Keeps a copy of the record. Over the cap, the oldest stop waiting. */
void backlog_add(struct backlog *backlog, const struct record *record, size_t size, uint32_t cpu);
/* Goes as far as the workers' answers allow, and waits for none while more than `most` bytes are left. */
void backlog_replay(struct backlog *backlog, size_t most);
/* The record that waits, or NULL. */
const struct record *backlog_first(const struct backlog *backlog);
void backlog_release(struct backlog *backlog);

static inline bool backlog_is_empty(const struct backlog *backlog)
{
    return !backlog->records.size;
}
