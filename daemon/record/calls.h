/* Reads the records of finished system calls: the pages that they gave back, the heap's end, and untraced
 * faults. */
#pragma once

#include "record/residency.h"
#include "record/stacks.h"

/* Set all but `untraced`. */
struct call_reader {
    const struct capture_settings *settings;
    struct live_profile *live;
    struct tasks *tasks;
    struct stacks *stacks;
    struct residency *residency;
    uint64_t untraced; /* faults, since the start */
};

/* `thread` may be NULL. Returns 0, or -EAGAIN if nothing was done and the record must wait for a worker. */
int calls_take(struct call_reader *reader, struct thread *thread, const struct call_record *record,
               size_t size, uint32_t cpu);
