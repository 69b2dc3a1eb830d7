/*
 * Tracing follows code from an instruction to its return, to find the unwind rule of code that has none. This
 * is the part that all architectures share.
 */
#pragma once

#include "base/macros.h"

#define MAX_BRANCHES 32
#define MAX_FRAME (1 << 24)

enum outcome {
    GOES_ON,
    BRANCHES,
    RETURNS,
    LOST
};

/* Each branch is followed once, so that loops end. */
static inline bool is_new_branch(uint64_t *branches, size_t *count, uint64_t ip)
{
    for (size_t i = 0; i < *count; i++)
        if (branches[i] == ip)
            return false;
    if (*count == MAX_BRANCHES)
        return false;
    branches[(*count)++] = ip;
    return true;
}
