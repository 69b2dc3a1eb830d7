#include "live/ranges.h"

static struct range *range_at(const struct ranges *ranges, size_t index)
{
    return ranges_at(ranges, index);
}

size_t ranges_search(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges_count(ranges);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (range_at(ranges, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *ranges_find(const struct ranges *ranges, uint64_t address)
{
    size_t index = ranges_search(ranges, address);

    return index < ranges_count(ranges) && range_at(ranges, index)->start <= address ? range_at(ranges, index)
                                                                                     : NULL;
}

/* Moves the items from `from` on so that they start at `to`. */
static int shift(struct ranges *ranges, size_t from, size_t to)
{
    size_t moved = ranges_count(ranges) - from;
    int r = buffer_reserve(&ranges->items, to > from ? (to - from) * ranges->item_size : 0);

    if (r < 0)
        return r;
    memmove(ranges_at(ranges, to), ranges_at(ranges, from), moved * ranges->item_size);
    ranges->items.size = (to + moved) * ranges->item_size;
    return 0;
}

void ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end)
{
    size_t first = ranges_search(ranges, start);

    if (start >= end || first == ranges_count(ranges))
        return;
    if (range_at(ranges, first)->start < start) {
        if (range_at(ranges, first)->end > end)
            shift(ranges, first, first + 1);
        range_at(ranges, first++)->end = start;
    }

    size_t last = first;
    while (last < ranges_count(ranges) && range_at(ranges, last)->end <= end)
        last++;
    if (last < ranges_count(ranges))
        range_at(ranges, last)->start = MAX(range_at(ranges, last)->start, end);
    if (last > first)
        shift(ranges, last, first);
}

int ranges_put(struct ranges *ranges, const void *item)
{
    const struct range *range = item;

    if (range->start >= range->end)
        return 0;
    ranges_clear(ranges, range->start, range->end);

    size_t index = ranges_search(ranges, range->start);
    int r = shift(ranges, index, index + 1);
    if (r == 0)
        memcpy(ranges_at(ranges, index), item, ranges->item_size);
    return r;
}
