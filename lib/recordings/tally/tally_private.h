/* What the tally's three steps share: counting, finding processes and storing. */
#pragma once

#include "base/table.h"
#include "recordings/tally/tally.h"

#define TASK_CACHE_SIZE 256
#define COUNT_HINT_BITS 17

#define TABLE_OF(type, first_value, out) table_new(sizeof(type), offsetof(type, first_value), UINT32_MAX, out)

struct task_row {
    int32_t tid;
    int32_t tgid;
    text_id comm;
    /* end of key */
    uint32_t vcpu_plus_one;
    uint32_t losses_seen;
    bool is_vcpu;
    uint32_t owner;  /* an owner_row, once processes are known */
    uint32_t thread; /* in the profile, once stored */
};

/* A process. */
struct owner_row {
    int64_t key; /* its PID, or an OWNER_ value */
    /* end of key */
    const struct address_space *space;
    text_id comm;
    bool runs_program; /* --binary's segments are its own */
    uint32_t process;  /* in the profile, once stored */
};

#define OWNER_UNKNOWN (-1)
#define OWNER_VM (-2)
#define OWNER_NAMED(comm) (OWNER_VM - (int64_t)(comm)) /* the recording has only its name */

/* With this bit, the rest of a segment is the text_id of a mapping's name. */
#define SEGMENT_NAMED (UINT32_C(1) << 31)

enum counted {
    COUNTED_FAULT,
    COUNTED_HYPERCALL,
    COUNTED_GUEST_FAULT,
    COUNTED_LOSS,
};

struct count_row {
    int64_t bucket_ns;
    struct site site; /* its address is also a hypercall's number, or a guest fault's region */
    uint32_t task;
    uint32_t chain;
    uint32_t segment; /* 0 without a data address, else 1 + the number of boundaries at or below it */
    uint8_t what;     /* enum counted */
    uint8_t kind;     /* or a hypercall's ABI */
    uint8_t mode;
    uint8_t severity : 4;
    uint8_t counter : 4;
    /* end of key */
    struct span span;
    uint64_t count;
};

struct chain_row {
    struct site site;
    uint64_t caller;
};

struct touched_page {
    uint64_t address;
    uint32_t task;
    uint32_t counter;
    /* end of key */
    text_id mapping_name;
    struct span span;
    uint64_t count;
};

struct load_address {
    int32_t tid;
    text_id object;
    /* end of key */
    uint64_t address;
};

struct cached_task {
    int32_t tid;
    int32_t tgid;
    uint32_t id;
    uint32_t comm_size;
    char comm[32];
};

struct tally {
    struct profile *profile;
    const struct tally_setup *setup;
    struct tally_traits traits;
    int error;
    text_id host;
    uint32_t page_size;
    struct span span;
    int64_t last_ns;
    bool untimed;
    bool has_faults;                 /* in the window or not */
    uint64_t counted[COUNTER_COUNT]; /* the same */

    struct table *tasks, *owners, *counts, *chains, *pages, *samplers, *load_addresses;
    struct buffer spaces;     /* of struct address_space */
    struct buffer boundaries; /* of uint64_t: where any mapping of any process starts or ends, sorted */
    bool has_boundaries;
    struct buffer log; /* of struct hypercall_log_row, whose `thread` is a task */
    struct cached_task task_cache[TASK_CACHE_SIZE];
    struct count_row queue[64];
    size_t queued;
    uint32_t *hints; /* by a cheap hash of a count_row: the id that it probably has */

    int64_t bucket_width_ns; /* 0: all time is one bucket */
    bool may_widen_buckets;
    uint64_t pending_loss;
    uint32_t losses;
};

static inline size_t tally_space_count(const struct tally *tally)
{
    return tally->spaces.size / sizeof(struct address_space);
}

static inline struct address_space *tally_space(const struct tally *tally, size_t index)
{
    return (struct address_space *)tally->spaces.data + index;
}

static inline int64_t tally_bucket(const struct tally *tally, int64_t time_ns)
{
    return tally->bucket_width_ns ? time_ns - time_ns % tally->bucket_width_ns : 0;
}

static inline struct task_row *tally_task_row(const struct tally *tally, uint32_t task)
{
    return table_row(tally->tasks, task);
}

static inline struct owner_row *tally_owner_of(const struct tally *tally, uint32_t task)
{
    return table_row(tally->owners, tally_task_row(tally, task)->owner);
}

static inline void merge_counts(struct span *span, uint64_t *count, struct span more_span, uint64_t more)
{
    span->first_ns = *count ? MIN(span->first_ns, more_span.first_ns) : more_span.first_ns;
    span->last_ns = *count ? MAX(span->last_ns, more_span.last_ns) : more_span.last_ns;
    if (__builtin_add_overflow(*count, more, count))
        *count = UINT64_MAX;
}

void tally_add_queued_counts(struct tally *tally);

static inline void tally_add_count(struct tally *tally, struct count_row *row, int64_t time_ns,
                                   uint64_t count)
{
    row->span = (struct span){time_ns, time_ns};
    row->count = count;
    tally->queue[tally->queued++] = *row;
    if (tally->queued == ARRAY_SIZE(tally->queue))
        tally_add_queued_counts(tally);
}

/* Ends the counting. */
void tally_flush(struct tally *tally);
/* Gives every task its owner. */
int tally_find_owners(struct tally *tally);
/* Narrows an address down to a stretch that lies in one mapping, or in none, whichever its process is. */
uint32_t tally_segment_of(struct tally *tally, uint64_t address);
uint64_t tally_segment_address(const struct tally *tally, uint32_t segment);

/* Turns sites and chains into the profile's frames and stacks. */
uint32_t tally_store_frame(struct tally *tally, uint32_t task, struct site site);
void tally_store_code(struct tally *tally, const struct count_row *row, struct fault_row *fault);
uint32_t tally_store_object(struct tally *tally, const struct region *region);
