/*
 * What each process has mapped at the current line of `perf script --show-mmap-events --show-task-events`.
 * perf itself does not say which file holds a tracepoint's instruction, nor where in its file a sample's is.
 */
#pragma once

#include "live/ranges.h"
#include "model/profile.h"
#include "recordings/event.h"

struct perf_mapping {
    struct range range;
    uint64_t file_origin; /* the address of the file's first byte */
    text_id name;
    bool is_file;
};

/* Zeroed is empty. */
struct perf_mappings {
    struct table *processes;
    size_t bytes;
};

/* Applies a PERF_RECORD_ line, or ignores it. Returns 0 or -ENOMEM. Past its cap it knows no new mappings. */
int perf_mappings_apply(struct perf_mappings *mappings, struct profile *profile, const struct event *record);
/* NULL if not known. Valid until the next change. */
const struct perf_mapping *perf_mappings_find(const struct perf_mappings *mappings, const struct task *task,
                                              uint64_t address);
void perf_mappings_release(struct perf_mappings *mappings);
