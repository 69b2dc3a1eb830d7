/*
 * A set of address ranges that do not overlap, in order. Each item starts with a struct range. Items lie in
 * small blocks, so a change costs about the same however many there are. Any change may move them. An
 * item's range may be changed only through these functions.
 */
#pragma once

#include "base/buffer.h"

struct range {
    uint64_t start;
    uint64_t end;
};

struct range_block {
    uint32_t count;
    uint32_t last_index; /* where a search ended; the next one looks there first */
    char items[];
};

/* A search reads only these until it has found its block. */
struct block_entry {
    uint64_t end; /* of its last item */
    struct range_block *block;
};

/* Set `item_size` and `max_bytes`, and zero the rest. */
struct ranges {
    size_t item_size;
    size_t max_bytes;
    struct buffer blocks; /* struct block_entry; no block is empty */
    size_t last_block;    /* where a search ended, even of a const set */
};

static inline struct range range_overlap(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

static inline size_t ranges_block_count(const struct ranges *ranges)
{
    return ranges->blocks.size / sizeof(struct block_entry);
}

static inline struct range_block *ranges_block(const struct ranges *ranges, size_t index)
{
    return ((struct block_entry *)ranges->blocks.data)[index].block;
}

size_t ranges_bytes(const struct ranges *ranges);
/* The first item that ends after `address`, or NULL. */
void *ranges_from(const struct ranges *ranges, uint64_t address);
/* The last item that ends at or before `address`, or NULL. */
void *ranges_before(const struct ranges *ranges, uint64_t address);
/* The item that holds `address`, or NULL. */
void *ranges_find(const struct ranges *ranges, uint64_t address);
/* Trims, splits and removes items until none overlaps. At the cap, a split loses its upper half. */
void ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end);
/* Clears the item's range and puts a copy of it there. Returns the copy, or NULL at the cap. */
void *ranges_put(struct ranges *ranges, const void *item);
/* Fills an empty set with the items of another. Returns 0 or -ENOMEM. */
int ranges_copy(struct ranges *to, const struct ranges *from);
/* Empties it. */
void ranges_release(struct ranges *ranges);

/* `break` leaves only the item's block. */
#define RANGES_FOREACH(ranges, type, item) \
    for (size_t item##_block = 0; item##_block < ranges_block_count(ranges); item##_block++) \
        for (type *item = (type *)ranges_block(ranges, item##_block)->items, \
                  *item##_end = (item) + ranges_block(ranges, item##_block)->count; \
             (item) < item##_end; (item)++)

/* The items that overlap `span`, which must stay as they are meanwhile. */
#define RANGES_FOREACH_IN(ranges, span, type, item) \
    for (type *item = ranges_from(ranges, (span).start); (item) && (item)->range.start < (span).end; \
         (item) = ranges_from(ranges, (item)->range.end))
