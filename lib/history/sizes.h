/* How the store's cap is shared out. */
#pragma once

#include "history/store.h"

#define LEAST_FAIR_SEGMENT (2 << 10)

/* Saves never fill more. The rest is for the journal. */
static inline uint64_t full_size(struct store_limits limits)
{
    return limits.max_bytes / 8 * 7;
}

/* Compaction keeps the store below this. */
static inline uint64_t compact_size(struct store_limits limits)
{
    return limits.max_bytes / 4 * 3;
}

static inline uint64_t largest_segment(struct store_limits limits)
{
    return limits.max_bytes / 16;
}

/* A segment that is no larger is never folded to make room. */
static inline uint64_t fair_segment(struct store_limits limits)
{
    return MAX(limits.max_bytes / 1024, LEAST_FAIR_SEGMENT);
}
