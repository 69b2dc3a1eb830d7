/* Keeps a growing profile within a size: old times grow coarser, then cold rows fold into "other". */
#pragma once

#include "model/profile.h"

struct fold {
    size_t target_bytes;
    uint32_t target_pages;
    int64_t now_ns;
    struct row_roots roots; /* `visit` may be NULL */
    int64_t
        bucket_ns;  /* if not 0, the width of every time bucket, whatever its age, for as long as it can be */
    bool is_urgent; /* too little time has passed for coarser times alone to help */
    uint32_t target_slow; /* the slowest faults that stay, if the profile lists any */
};

/* Replaces `*profile` by a smaller one with the same totals, and rewrites the roots to match. */
int profile_fold(struct profile **profile, const struct fold *fold);
