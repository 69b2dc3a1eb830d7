/*
 * The history store: an SQLite file of segments, each a compressed profile of a stretch of time. A save adds
 * a segment; compaction merges, coarsens and expires them.
 *
 * The functions return 0 or a negative errno: -EBADMSG for a damaged store, -EPROTONOSUPPORT for a newer one,
 * -ENOSPC for a full disk. Each change is one transaction, and is on the disk when the call returns.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/profile.h"

#define STORE_VERSION 2
#define STORE_APPLICATION_ID 0x666c7468 /* "flth" */

struct store;

struct segment {
    int64_t first_save, last_save; /* saves are numbered in order, and merged segments hold several */
    unsigned tier;
    struct span cover;  /* the time that its saves stand for */
    struct span events; /* `cover`, widened to the events that came in late */
    size_t size;
};

/* The latest save, as the run of faultd that made it numbered it. */
struct save_mark {
    int64_t run;
    int64_t number;
};

struct store_limits {
    uint64_t max_bytes;   /* the file and its journal */
    size_t segment_bytes; /* one segment's profile, in memory */
};

enum store_mode {
    STORE_READ, /* -ENOENT if there is none yet */
    STORE_WRITE,
};

/* True if a file that starts with these bytes is a history store, of any version. */
bool store_sniff(const void *head, size_t size);
int store_open(const char *path, enum store_mode mode, struct store **out);
void store_close(struct store *store);
DEFINE_AUTO(struct store *, store_close)

/* Adds `*profile`, which it may fold. Does nothing if the store already has the save with this mark. */
int store_save(struct store *store, struct profile **profile, struct span cover, struct save_mark mark,
               struct store_limits limits);
/* Returns 1 if the store is certain to hold no save of this run of faultd, else 0. */
int store_lacks_run(struct store *store, int64_t run);
/* Does one step of merging, coarsening, expiring or making room. Returns 1, or 0 if nothing was due. */
int store_compact(struct store *store, struct store_limits limits);

struct store_summary {
    uint64_t bytes;
    int64_t since_ns; /* 0 if it is empty */
    bool needs_compacting;
};

int store_summarize(struct store *store, struct store_limits limits, struct store_summary *out);
/* Checks every page and every segment's checksum. */
int store_verify(struct store *store);
/* Renames a damaged store, to the name appended to `aside`, and starts a new one with its sound segments. */
int store_set_aside(const char *path, struct buffer *aside);
