/* The recorder turns the rings' records into the profile. Nothing in it blocks or parses a watched process's
 * files. */
#pragma once

#include "capture/capture.h"
#include "record/live_profile.h"
#include "symbols/files.h"

struct recorder;

struct recorder_listener {
    /* Records of KVM's types, in order with the rest. */
    void (*foreign_record)(void *context, const struct record *record, size_t size, uint32_t cpu);
    void (*drained)(void *context);        /* at the kernel's call or the timer's */
    void (*progressed)(void *context);     /* a barrier may have been reached */
    bool (*before_folding)(void *context); /* row ids are about to change; true if history has the rows */
    void (*after_folding)(void *context);
    void *context;
    struct fault_follower follower; /* while recorder_follow() is on */
    struct row_roots roots;
};

/* Returns 0 or a negative errno. */
int recorder_new(sd_event *event, struct capture *capture, struct helper *helper, size_t max_memory,
                 struct recorder_listener listener, struct recorder **out);
void recorder_free(struct recorder *recorder);
DEFINE_AUTO(struct recorder *, recorder_free)

/* The profile, and any id in it, lasts until the next record is read. */
struct profile *recorder_profile(struct recorder *recorder);
struct files *recorder_files(struct recorder *recorder);
/* The row of a thread that the kernel side has announced, or 0. */
uint32_t recorder_thread_row(struct recorder *recorder, uint32_t tid);
int64_t recorder_unix_ns(const struct recorder *recorder, uint64_t record_time);
int64_t recorder_bucket_ns(int64_t unix_ns);
void recorder_set_budget(struct recorder *recorder, double percent);
/* As budget_scarcity() gives it. */
void recorder_set_scarcity(struct recorder *recorder, double scarcity);
void recorder_follow(struct recorder *recorder, bool on);

/* A point in the stream that an answer must have reached. */
struct barrier {
    int64_t time_ns;
    uint64_t names_asked; /* once the records up to time_ns are in */
    bool counted;
};

struct barrier recorder_barrier(struct recorder *recorder);
/* True once everything before the barrier is counted and named. If `now`, it stops waiting for the workers.
 */
bool recorder_reached(struct recorder *recorder, struct barrier *barrier, bool now);
/* Gives the faults from now on a list of the slowest to themselves, in place of the previous such list. */
void recorder_restart_recent_slowest(struct recorder *recorder, size_t capacity);
/* Writes the rows that were deferred, for a reader of the daemon's own profile. It never folds. */
void recorder_flush(struct recorder *recorder);
/* Adds every process's resident memory, now and at its peak. Only for a forked copy, before it is finished.
 */
void recorder_take_censuses(struct recorder *recorder);
/* Adds what is kept outside the profile, such as faults under way. Only for a forked copy. */
void recorder_finish_profile(struct recorder *recorder);

struct recorder_counts {
    uint64_t faults;
    uint64_t skipped_faults; /* whose detail the budget left out */
    uint64_t untraced;
    uint64_t complete_stacks;
    uint64_t partial_stacks;
    uint64_t missing_stacks;
    uint64_t folds;
    uint64_t folded_faults;
    uint32_t processes;
};

struct recorder_counts recorder_counts(const struct recorder *recorder);
