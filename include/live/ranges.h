/* Address ranges that do not overlap, in order. Each item starts with a struct range. */
#pragma once

#include "base/buffer.h"

struct range {
    uint64_t start;
    uint64_t end;
};

/* Set `item_size` and `items.limit`, and zero the rest. Any change may move the items. */
struct ranges {
    struct buffer items;
    size_t item_size;
};

static inline size_t ranges_count(const struct ranges *ranges)
{
    return ranges->items.size / ranges->item_size;
}

static inline void *ranges_at(const struct ranges *ranges, size_t index)
{
    return ranges->items.data + index * ranges->item_size;
}

/* The index of the first item that ends after `address`; the count if there is none. */
size_t ranges_search(const struct ranges *ranges, uint64_t address);
/* The item that holds `address`, or NULL. */
void *ranges_find(const struct ranges *ranges, uint64_t address);
/* Trims, splits and removes items until none overlaps. At the cap, a split loses its upper half. */
void ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end);
/* Clears the item's range and puts a copy of it there. */
int ranges_put(struct ranges *ranges, const void *item);

#define RANGES_FOREACH(ranges, type, item) \
    for (type *item = (type *)(ranges)->items.data; \
         (item) && (char *)(item) < (ranges)->items.data + (ranges)->items.size; (item)++)
