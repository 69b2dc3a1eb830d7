/*
 * Remembers which pages of which files were read into the page cache, and which of those still wait for their
 * first use. It adds each read, and each first use, to the read's row in the profile.
 */
#pragma once

#include "model/profile.h"

struct read_pages;

struct file_range {
    uint32_t file; /* inode_hash() */
    uint64_t first_page;
    uint64_t page_count;
};

struct file_read {
    struct file_range range;
    uint32_t row;         /* in TABLE_FILE_READS */
    uint32_t folio_pages; /* of its largest folio */
    bool use_is_seen;     /* otherwise all of it may have been used */
};

/* `profile` is where the current profile is. Returns 0 or -ENOMEM. */
int read_pages_new(struct profile *const *profile, size_t max_bytes, struct read_pages **out);
void read_pages_free(struct read_pages *pages);
DEFINE_AUTO(struct read_pages *, read_pages_free)

/* Whether any use could still count. */
bool read_pages_await_use(const struct read_pages *pages);
/* Returns whether some of the pages had been read before. */
bool read_pages_add(struct read_pages *pages, const struct file_read *read);
/* These pages were used. Call it before read_pages_reach() for the same access. */
void read_pages_touch(struct read_pages *pages, struct file_range range);
/* These may be used from now on, unseen. */
void read_pages_reach(struct read_pages *pages, struct file_range range);
/* So many pages were used, of which only the first is known. */
void read_pages_reach_some(struct read_pages *pages, struct file_range range);
/* The range, grown to the edges of the large folios that may lie at its ends. */
struct file_range read_pages_whole_folios(const struct read_pages *pages, struct file_range range);

/* Adds the range to TABLE_FILE_PAGES, under the thread, object and span of `row`. */
void read_pages_list_needed(struct read_pages *pages, struct file_range range, struct file_page_row row);
void read_pages_visit_roots(struct read_pages *pages, root_visitor *visitor, void *state);
