/* The store's rows, for the rest of this folder. The functions return 0 or an error as in history/store.h. */
#pragma once

#include "history/store.h"

#define SEGMENTS_FOREACH(list, item) \
    for (const struct segment *item = (const struct segment *)(list)->data; \
         (item) && (const char *)(item) < (list)->data + (list)->size; (item)++)

/* A transaction that is not committed ends with store_end(). */
int store_begin(struct store *store, enum store_mode mode);
int store_commit(struct store *store);
void store_end(struct store *store);

/* Appends every struct segment, in the order of saving. */
int store_list(struct store *store, struct buffer *segments);
/* -ESTALE if the segment has been merged or dropped since it was listed; the same for store_delete(). */
int store_fetch(struct store *store, const struct segment *segment, struct buffer *packed);
int store_insert(struct store *store, const struct segment *segment, const struct buffer *packed);
int store_delete(struct store *store, const struct segment *segment);
int store_get_mark(struct store *store, struct save_mark *mark);
int store_set_mark(struct store *store, struct save_mark mark);

struct store_space {
    uint64_t file_bytes;
    uint64_t used_bytes;
};

int store_space(struct store *store, struct store_space *space);
/* Gives up to `bytes` of free pages back to the file system. */
int store_trim(struct store *store, uint64_t bytes);
int store_check_pages(struct store *store);
