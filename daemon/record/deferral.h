/*
 * Decides when the deferred rows of young processes are written, and how. A question sees each of them under
 * its own PID, in a forked copy. The daemon's profile gets them once history, metrics or memory need that. A
 * process that lives on keeps its own rows. So does one that has exited, unless its program has been starting
 * faster than the budget can store: then it joins that program's other runs, as a fold would soon make it.
 */
#pragma once

#include "record/process_rows.h"

struct deferral;

/* Returns 0 or -ENOMEM. */
int deferral_new(size_t max_bytes, struct deferral **out);
void deferral_free(struct deferral *deferral);
/* 0 defers nothing. */
void deferral_set_budget(struct deferral *deferral, double percent);
/* Each row takes this many times its price from its program's share. */
void deferral_set_scarcity(struct deferral *deferral, double scarcity);

struct deferred_process;

/* Makes the rows of a process, deferred if it `is_young`. NULL without memory. Times are those of records. */
struct deferred_process *deferral_open(struct deferral *deferral, struct live_profile *live,
                                       const struct process_row *process, const struct process_rows *parent,
                                       bool is_young, int64_t now_ns);
struct process_rows *deferred_rows(const struct deferred_process *process);
/* The process has exited and gets no more rows. They are freed once they are written. */
void deferral_close(struct deferral *deferral, struct deferred_process *process, int64_t now_ns);
/* True while it will be joined with its program's other runs if it exits, so that some work on it can be
 * spared. */
bool deferred_is_in_flood(const struct deferred_process *process);
/* False if its rows are deferred and its program is over its share. */
bool deferral_is_within_share(const struct deferral *deferral, const struct deferred_process *process);
/* Writes them now, as the process's own. They count against its program's share. */
void deferral_write(struct deferral *deferral, struct deferred_process *process);

enum deferral_reason {
    DEFERRAL_FOR_MEMORY, /* writes the oldest, as far as the cap demands, and the long-lived */
    DEFERRAL_FOR_READER, /* writes all but the young runs of a program that is over its share */
    DEFERRAL_FOR_FOLD,   /* writes all */
    DEFERRAL_FOR_ANSWER, /* writes all as their own */
};

void deferral_flush(struct deferral *deferral, enum deferral_reason reason, int64_t now_ns);
/* Whether it may be over its cap, after records of this many bytes more. */
bool deferral_needs_check(struct deferral *deferral, size_t record_bytes);
