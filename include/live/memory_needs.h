/*
 * Works out how much memory would have spared a pool its refaults. A refault's distance is the number of
 * other pages that left after its page and are still out: with that many more pages, it would not have left.
 * Only a fixed sample of the pages is followed.
 */
#pragma once

#include "base/macros.h"
#include "file_records.h"

struct memory_needs;

/* `machine_pages` is the limit of a pool that has none. Returns 0 or -ENOMEM. */
int memory_needs_new(size_t max_bytes, uint64_t machine_pages, struct memory_needs **out);
void memory_needs_free(struct memory_needs *needs);
DEFINE_AUTO(struct memory_needs *, memory_needs_free)

void memory_needs_take_eviction(struct memory_needs *needs, const struct file_pages_record *record);
/* These two return the pages that the record's pool needs in all, or 0 if they have nothing new to say. */
uint64_t memory_needs_take_read(struct memory_needs *needs, const struct file_pages_record *record,
                                bool is_reread);
uint64_t memory_needs_take_swap_in(struct memory_needs *needs, const struct swap_in_record *record,
                                   uint32_t pid);
