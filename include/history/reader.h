/*
 * Puts together the profile for a query's window, from stored segments and from what is not saved yet. The
 * functions return 0 or a negative errno, as in history/store.h.
 */
#pragma once

#include "history/store.h"
#include "query/query.h"

struct history_reader;

struct history_request {
    const struct query *query;
    size_t max_bytes; /* above it, what the query does not ask for goes first, and then detail */
    void (*prepare)(void *context, struct profile *profile); /* may be NULL; called before any filtering */
    void *context;
    uint32_t reader_plus_one; /* a restricted user, whose filters must not meet what is hidden; else 0 */
    bool wants_censuses;      /* also the latest ones before the window */
};

/* The times that the query can reach; unbounded where it counts from each process's start. */
struct span history_window(const struct query *query);

int history_reader_new(struct history_request request, struct history_reader **out);
void history_reader_free(struct history_reader *reader);
DEFINE_AUTO(struct history_reader *, history_reader_free)

/* Call it first. It skips damaged segments, and tells their number and the store's latest save. */
int history_reader_add_store(struct history_reader *reader, struct store *store, struct save_mark *mark,
                             unsigned *damaged);
/* Adds a profile that stands for `cover`, as far as its sources, if it has any, were recording. */
int history_reader_add(struct history_reader *reader, const struct profile *profile, struct span cover);
/* The end of the latest part so far, or 0. */
int64_t history_reader_latest_ns(const struct history_reader *reader);
/* Hands over the profile, with the window's gaps before `now_ns` as losses and as notes. */
int history_reader_finish(struct history_reader *reader, int64_t now_ns, struct profile **out);

/* Marks the parts of the query's window before `now_ns` that no span of `recorded` covers. Sorts the spans.
 */
void profile_add_gaps(struct profile *profile, const struct query *query, struct span *recorded, size_t count,
                      int64_t now_ns);

/* Merges a store's part for the query into `profile`, as for a file that the user named. `query` may be NULL.
 */
int history_read_file(const char *path, const struct query *query, struct profile *profile,
                      struct error *error);
