/*
 * Reads the records about the page cache and swap, and learns from faults which pages of files are used.
 * `thread` may be NULL, as in faults.h.
 */
#pragma once

#include "capture/capture.h"
#include "file_records.h"
#include "record/tasks.h"

struct file_reads;

struct file_reads_host {
    const struct capture *capture;
    struct live_profile *live;
    struct tasks *tasks;
    struct files *files;
};

/* Returns 0 or -ENOMEM. */
int file_reads_new(struct file_reads_host host, size_t max_memory, struct file_reads **out);
void file_reads_free(struct file_reads *reads);

/* For RECORD_FILE, RECORD_FILE_PAGES and RECORD_SWAP_IN. */
void file_reads_take(struct file_reads *reads, struct thread *thread, const struct record *record);

/* Faults on a piece of a file's mapping, each on the next page. */
struct file_faults {
    uint64_t address; /* of the first */
    uint64_t count;
    int64_t time_ns;
    uint8_t kind; /* enum fault_kind */
};

void file_reads_note_faults(struct file_reads *reads, struct thread *thread, const struct piece *piece,
                            struct file_faults faults);
/* For a run of which only the first page is known. */
void file_reads_note_scattered_writes(struct file_reads *reads, const struct piece *piece, uint64_t address,
                                      uint64_t count);

void file_reads_visit_roots(struct file_reads *reads, root_visitor *visitor, void *state);
/* Says in the profile's source what was recorded. Only for a forked copy, after live_finish(). */
void file_reads_finish(const struct file_reads *reads);
