/*
 * Decides when a process's ledger is written into the profile as a census, and asks the kernel for its own
 * counts. Times are those of records.
 */
#pragma once

#include "base/clock.h"
#include "record/tasks.h"

/* Set the first two, and zero the rest. */
struct census_taker {
    struct live_profile *live;
    struct tasks *tasks;
    bool has_budget;
    double scarcity; /* makes the censuses that only show a change sooner dearer */
    int64_t
        rows_until_ns; /* each row moves this on, so that rows cannot come faster than the budget allows */
    int64_t exits_until_ns; /* the same for the exits of short processes */
    int64_t round_ns;       /* when every process last had a census */
};

/* Apart from `check_ns`, one may be due after a pause this long. */
#define CENSUS_PAUSE_NS (5 * MILLISECOND)

/* Takes a census of the memory as it has been until now, if one is due. */
void censuses_check(struct census_taker *taker, struct process *process, int64_t now_ns);
/* Once a second. `is_current` says that no record is waiting, so that the kernel's counts fit the ledgers. */
void censuses_sweep(struct census_taker *taker, int64_t now_ns, bool is_current);
void censuses_take_last(struct census_taker *taker, struct process *process, int64_t now_ns, bool was_killed);
/* For a question: every process now and at its peak, in full. Only for a forked copy. */
void censuses_take_all(struct census_taker *taker, int64_t now_ns);
