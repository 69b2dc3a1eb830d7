/* What the recorder keeps for each process and thread to follow their anonymous memory. Times are those of
 * records. */
#pragma once

#include "live/ledger.h"
#include "record/process_rows.h"
#include "records.h"

struct process_memory {
    struct ledger *ledger; /* NULL before its first entry, and after the process's end */
    int64_t first_ns, changed_ns;
    uint64_t gained_pages; /* at most; known without working the ledger out */
    uint32_t thread_count;
    bool is_borrowed; /* from its parent, so it gets no ledger */
    /* While its program is over its share of rows, its ledger gets no entries, and these follow its size. */
    bool skips_ledger;
    struct skipped_size {
        uint64_t pages;
        int64_t time_ns;
    } skipped, skipped_peak;
    /* The latest faults with detail stand for those without. */
    uint8_t order, largest_order;
    uint8_t effect_of_writes; /* enum gain_effect, for pages that were mapped already */
    /* The kernel's counts after a call. They wait until the call's mappings have come. */
    struct memory_counts counts;
    int64_t counted_ns;

    /* The rest is for censuses. */
    bool is_swapping;
    uint32_t thread;   /* the profile's row for the process as a whole */
    int64_t check_ns;  /* when a census may next be due */
    int64_t polled_ns; /* when the kernel was last asked */
    int64_t census_ns;
    int64_t census_shows_ns, peak_ns; /* the moments that have been written */
    uint64_t census_pages;
};

struct thread_memory {
    uint32_t number; /* in its process, from 1, in the order of their first pages */
    /* Of the call whose mappings are arriving: */
    uint32_t populating_stack;
    uint64_t most_populated; /* pages */
    struct range moving;
    int64_t call_ns;
};

/* For a process's first record. `parent` is NULL unless the process was forked. */
void process_memory_start(struct process_memory *memory, struct process_memory *parent,
                          const struct thread_record *record, bool is_in_flood);
/* While `skips_ledger`. */
void process_memory_set_skipped(struct process_memory *memory, uint64_t pages, int64_t time_ns);
/* Ends `skips_ledger`. What the process has and has had enters the ledger without owners. */
void process_memory_stop_skipping(struct process_memory *memory);
/* Gives the ledger the `counts` that are waiting. */
void process_memory_enter_counts(struct process_memory *memory);
/* For a fold, when `rows` are no longer deferred. */
void process_memory_visit_roots(struct process_memory *memory, const struct process_rows *rows,
                                root_visitor *visitor, void *state);
