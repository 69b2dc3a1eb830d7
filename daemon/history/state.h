/*
 * Shared by the parts of the daemon's history. Two kinds of fork work on the store, one of each at a time:
 * the writer adds a save, and the compactor compacts or verifies.
 */
#pragma once

#include "base/clock.h"
#include "child.h"
#include "history/history.h"
#include "live/changes.h"

#include <limits.h>

#define STORE_NAME "history.db"
#define SLOWEST_A_SAVE 64
#define SEGMENT_SHARE 4 /* of --max-memory; a merge holds about three segments at once */
#define UNSAVED_SHARE 8 /* of --max-memory, for each of the two saves */

/* What the profile gained in a stretch of time. It keeps its number until it is saved, so it is saved once.
 */
struct save {
    struct profile *profile;
    struct span cover;
    int64_t began_boot_ns; /* CLOCK_BOOTTIME */
    int64_t number;
    int64_t details_from_ns; /* earlier saves have the single events before this */
    bool is_last;
    bool is_retry; /* so the recorder's profile has grown since */
};

/* If the clock was set meanwhile, the save must not claim the time that it jumped over. */
static inline void extend_save(struct save *save, int64_t now_ns)
{
    int64_t first_ns = now_ns - (clock_ns(CLOCK_BOOTTIME) - save->began_boot_ns);

    if (llabs(first_ns - save->cover.first_ns) > MINUTE)
        save->cover.first_ns = first_ns;
    save->cover.last_ns = now_ns;
}

/* What a job's process reports. */
struct outcome {
    int error;
    const char *step;  /* what failed, as in "cannot ... history.db"; a literal, valid in the parent too */
    bool was_restored; /* the store had vanished, and the whole live profile was saved */
    int64_t cpu_ns;
    bool has_summary;
    struct store_summary summary;
    char aside[NAME_MAX + 1]; /* the name that it gave a damaged store */
};

struct history {
    sd_event *event;
    const struct options *options;
    struct recorder *recorder;
    struct kvm *kvm;
    int directory;
    sd_event_source *deletions; /* in the directory; may be NULL */
    int64_t run;                /* tells this run of faultd from others */
    struct save whole_run;      /* only its times are used */

    struct changes changes;
    struct save saving;   /* with the writer, or waiting for another try; `profile` may be NULL */
    struct save pending;  /* the next, which is still growing */
    struct save unfolded; /* only its times: in these, the recorder's profile has all the detail */

    struct barrier barrier; /* of the next save; its time is 0 if none is due */
    int64_t due_ns, saved_ns, writing_since_ns, opening_until_ns, stopping_since_ns; /* CLOCK_MONOTONIC */
    int64_t compactor_due_ns, compactor_retry_ns;
    struct child *writer, *compactor;
    bool is_urgent;    /* the next save is made even if nothing is new */
    bool is_damaged;   /* the writer must first set the store aside */
    bool is_repairing; /* and is doing so */
    bool is_verifying; /* the compactor is, instead of compacting */
    bool was_verified;
    bool is_refused;                /* nothing is saved for the rest of this run */
    volatile bool *needs_verifying; /* shared with the forks, so that any of them can ask for it */

    int64_t forks_cpu_ns;
    struct store_summary summary;
    struct error trouble; /* why saves fail */
    struct error notice;  /* what else the operator should know */
};

static inline struct store_limits history_limits(const struct history *history)
{
    return (struct store_limits){history->options->max_history, history->options->max_memory / SEGMENT_SHARE};
}

static inline size_t unsaved_limit(const struct history *history)
{
    return history->options->max_memory / UNSAVED_SHARE;
}

/* history.c */
void history_refuse(struct history *history, int error);
/* Puts the save that failed back into the pending one. Only if the store is known not to have it. */
void history_take_back_save(struct history *history);
/* Makes the state directory again if it was deleted, and returns true if it did. */
bool history_remake_directory(struct history *history);

/* forks.c */
void history_start_writer(struct history *history);
void history_start_compactor_if_due(struct history *history, int64_t now_ns);
void history_finish_stopping(struct history *history, bool is_saved);

/* jobs.c: each runs in a fork, takes the history, and writes a struct outcome */
int job_save(void *context, FILE *stream);
int job_verify(void *history, FILE *stream);
int job_compact(void *history, FILE *stream);

/*
 * details.c: copies what counts nothing, and so may be copied twice, from the finished profile: sources,
 * notes, slow faults and single hypercalls from `from_ns` on, and the usage of `to`'s processes (of all, for
 * INT64_MIN).
 */
int copy_details(struct profile *to, const struct profile *finished, int64_t from_ns);

/* status.c */
void history_set_trouble(struct history *history, const char *step, int error);
void history_note_repair(struct history *history, const char *aside);
void history_note_restore(struct history *history);
