/* What the BPF programs tell the daemon about the page cache and swap, through the same rings as records.h.
 */
#pragma once

#include "records.h"

/*
 * RECORD_FILE is a struct mapping_record whose `start` is an inode_hash(). It names that file for the
 * thread's next RECORD_FILE_PAGES.
 */

enum file_event {
    FILE_READ_BY_FAULT,
    FILE_READ_BY_CALL,  /* and the use of those pages cannot be seen */
    FILE_READ_FOR_COPY, /* by a call such as read(), and a FILE_COPIED will say what it used */
    FILE_COPIED,        /* a call such as read() used these pages */
    FILE_POPULATED,     /* a call mapped them */
    FILE_FOLIO_MAPPED,  /* the thread's open fault may have mapped them, as they share a large folio */
    FILE_EVICTED,       /* reclaim took them; its thread means nothing */
};

/* The memory that a thread competes for: that of the cgroup with its tightest limit, or the machine's. */
struct memory_pool {
    __u64 limit_pages; /* 0 for the machine's */
    __u32 id;
    __u32 is_full;
};

/* detail: enum file_event. flags: for a read, the pages of its largest folio. */
struct file_pages_record {
    struct record head;
    __u64 first_page;
    __u32 page_count;
    __u32 file; /* inode_hash() */
    struct memory_pool pool;
};

/* A sampled page comes back from swap. */
struct swap_in_record {
    struct record head;
    __u64 page;
    __u64 evicted_came_at; /* when a page came in that has left again just now; or 0 */
    struct memory_pool pool;
};

static inline __u32 inode_hash(__u64 inode, __u32 device, __u32 generation)
{
    return (inode ^ (__u64)(device ^ generation) << 32) * GOLDEN_RATIO >> 32;
}

/* Evictions and swap-ins are sampled: one page in each aligned group, always the same. */
#define SAMPLE_GROUP_SHIFT 4

/* Picks one of the 2 to the `shift` members of a group. `owner` tells files, or processes, apart. */
static inline __u64 sampled_member(__u64 group, __u32 owner, __u32 shift)
{
    __u64 hash = (group ^ (__u64)owner << 32) * GOLDEN_RATIO + shift;

    return group << shift | (((hash ^ hash >> 32) * GOLDEN_RATIO >> 32) & ((1ULL << shift) - 1));
}
