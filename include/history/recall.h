/* Puts together the profile for a query's window from stored segments and from what is not saved yet. */
#pragma once

#include "history/store.h"
#include "query/query.h"

struct recall;

struct recall_request {
    const struct query *query;
    size_t max_bytes; /* above it, what the query does not ask for goes first, and then detail */
    void (*prepare)(void *context, struct profile *profile); /* may be NULL; called before any filtering */
    void *context;
    uint32_t reader_plus_one; /* a restricted user, whose filters must not meet what is hidden; else 0 */
};

/* The times that the query can reach; unbounded where it counts from each process's start. */
struct span recall_window(const struct query *query);

int recall_new(struct recall_request request, struct recall **out);
void recall_free(struct recall *recall);
DEFINE_AUTO(struct recall *, recall_free)

/* Call it first. It skips damaged segments, and tells their number and the store's latest save. */
int recall_add_store(struct recall *recall, struct store *store, struct save_mark *mark, unsigned *damaged);
/* Adds a profile that stands for `cover`, as far as its sources, if it has any, were recording. */
int recall_add(struct recall *recall, const struct profile *profile, struct span cover);
/* The end of the latest part so far, or 0. */
int64_t recall_latest_ns(const struct recall *recall);
/* Hands over the profile, with the window's gaps before `now_ns` as losses and as notes. */
int recall_finish(struct recall *recall, int64_t now_ns, struct profile **out);

/* Marks the parts of the query's window before `now_ns` that no span of `recorded` covers. Sorts the spans.
 */
void profile_add_gaps(struct profile *profile, const struct query *query, struct span *recorded, size_t count,
                      int64_t now_ns);

/* Merges a store's part for the query into `profile`, as for a file that the user named. `query` may be NULL.
 */
int recall_file(const char *path, const struct query *query, struct profile *profile, struct error *error);
