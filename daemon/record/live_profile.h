/*
 * The live profile is the profile that the recorder fills, with what is kept beside it: the clock's offset,
 * the slowest faults, and the cap on the list of pages. Any id in it lasts until the next fold.
 */
#pragma once

#include "live/stand_ins.h"
#include "record/slowest.h"

struct live_profile;

/* A single fault, or the untraced ones of a call, as the recorder has understood it. */
struct recorded_fault {
    struct fault_row row; /* without a stack it has no frame yet, but `ip` and `place` */
    uint64_t ip;
    uint64_t address;
    uint64_t wait_ns;
    uint32_t place;
    uint16_t cpu;
    int16_t lock_holder; /* a system call's number, or -1 */
    uint8_t page;        /* enum page_listing */
};

/* Faults that were only counted. There is none if `count` is 0. */
struct recorded_run {
    struct span span;
    uint64_t ip;
    uint64_t address; /* of the first */
    uint32_t count, place, thread, mapping;
    uint16_t cpu;
    uint8_t kind, mode;
    bool is_skipped; /* by the budget, and not because the capture level has no detail */
};

enum page_listing {
    PAGE_NOT_WANTED, /* it has no mapping */
    PAGE_UNLISTED,
    PAGE_OF_MEMORY,
    PAGE_OF_FILE,
};

struct single_fault {
    struct fault_row fault;
    uint64_t address;
    uint32_t cpu;
};

struct fault_follower {
    void (*take)(void *context, const struct single_fault *fault);
    void *context;
};

/* `max_bytes` is the profile's size at which it must be folded. Returns 0 or -ENOMEM. */
int live_profile_new(size_t max_bytes, size_t slowest_count, struct live_profile **out);
void live_profile_free(struct live_profile *live);

/* Where the current profile is, as a fold replaces it. */
struct profile *const *live_profile_slot(const struct live_profile *live);

static inline struct profile *live_rows(const struct live_profile *live)
{
    return *live_profile_slot(live);
}

text_id live_host(struct live_profile *live);
/* Follows a change of the wall clock. Returns its offset from CLOCK_MONOTONIC. */
int64_t live_set_clock(struct live_profile *live);
int64_t live_unix_ns(const struct live_profile *live, uint64_t record_time);
int64_t live_bucket_ns(int64_t unix_ns);

/* Passes on each fault that begins from now on. NULL stops that. */
void live_follow(struct live_profile *live, const struct fault_follower *follower);
bool live_is_followed(const struct live_profile *live);

/* Counts the fault in its row, its page, and the lists of the slowest, among them `own` unless that is NULL.
 */
void live_add_fault(struct live_profile *live, const struct recorded_fault *fault, struct slowest *own);
/* Counts runs in their rows. One whose `ip` is 0 gets a frame without an address. */
void live_add_runs(struct live_profile *live, const struct recorded_run *runs, size_t count);
/* For rows that go to their program's stand-in. */
struct stand_ins *live_stand_ins(struct live_profile *live);
void live_restart_recent_slowest(struct live_profile *live, size_t capacity);
/* Writes the count of faults that are under no page. */
void live_flush(struct live_profile *live);
/* Writes the slowest faults and the source. Only for a forked copy, or the last save. */
void live_finish(struct live_profile *live, enum capture_level level);

bool live_is_full(const struct live_profile *live);
/* True if enough runs were joined with their programs that live_fold_seconds() may spare a fold. */
bool live_has_seconds_to_fold(const struct live_profile *live);
/* Changes the ids of faults alone. Returns true if that has made enough room. */
bool live_fold_seconds(struct live_profile *live, bool is_stored);
/* Returns how many faults have lost detail by now. */
uint64_t live_fold(struct live_profile *live, struct row_roots roots, bool is_stored);
