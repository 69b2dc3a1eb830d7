/*
 * Keeps a growing profile within a size. Old times grow coarser for everyone. Beyond that, a process loses
 * detail only if it takes more than a fair share, and first of the kind that it has most of. Rows that lost
 * detail have FAULT_OTHER. A live process always keeps its totals.
 */
#pragma once

#include "model/profile.h"

struct fold {
    size_t target_bytes;
    uint32_t target_pages;
    int64_t now_ns;
    struct row_roots roots; /* `visit` may be NULL */
    int64_t bucket_ns;    /* if not 0, the least width of a time bucket, which then does not depend on age */
    uint32_t target_slow; /* the slowest faults that stay, if the profile lists any */
    /* History has these rows, and answers for any window. So seconds and old censuses are worth less. */
    bool is_stored;
};

/* Rates are read from the latest seconds, so those keep their time buckets longest. */
#define FOLD_RECENT_NS (INT64_C(10) * 1000 * 1000 * 1000)

/*
 * Keeps only the minute of the faults before `before_ns` that exited runs left to their program. A flood of
 * short processes repeats the same sites each second, so this frees most of its rows, at a small part of a
 * fold's cost. Only the ids of faults change.
 */
void profile_fold_seconds_of_programs(struct profile *profile, int64_t before_ns);

/*
 * Replaces `*profile` by a smaller one with the same totals, and rewrites the roots to match. What the roots
 * hold and the totals of live processes may keep it above the target. Returns 0 or -ENOMEM.
 */
int profile_fold(struct profile **profile, const struct fold *fold);
