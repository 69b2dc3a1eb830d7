#include "live/ranges.h"

#include <errno.h>

#define BLOCK_ITEMS 32

/* Past the last item, `block` is the number of blocks. */
struct position {
    size_t block;
    size_t index;
};

static size_t block_bytes(const struct ranges *ranges)
{
    return sizeof(struct range_block) + BLOCK_ITEMS * ranges->item_size;
}

size_t ranges_bytes(const struct ranges *ranges)
{
    return ranges_block_count(ranges) * block_bytes(ranges);
}

static struct range *item_in(const struct ranges *ranges, const struct range_block *block, size_t index)
{
    return (struct range *)(block->items + index * ranges->item_size);
}

static struct range *last_in(const struct ranges *ranges, const struct range_block *block)
{
    return item_in(ranges, block, block->count - 1);
}

static struct block_entry *entries_of(const struct ranges *ranges)
{
    return (struct block_entry *)ranges->blocks.data;
}

static void note_end(struct ranges *ranges, size_t index)
{
    entries_of(ranges)[index].end = last_in(ranges, ranges_block(ranges, index))->end;
}

static struct range *item_at(const struct ranges *ranges, struct position at)
{
    return at.block < ranges_block_count(ranges) ? item_in(ranges, ranges_block(ranges, at.block), at.index)
                                                 : NULL;
}

/* The first block with an item that ends after `address`, which the last block must have. */
static size_t search_blocks(const struct ranges *ranges, uint64_t address)
{
    const struct block_entry *entries = entries_of(ranges);
    size_t low = 0, high = ranges_block_count(ranges) - 1, last = ranges->last_block;

    if (last <= high && entries[last].end > address && (!last || entries[last - 1].end <= address))
        return last;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entries[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low) /* Items often lie evenly, and then the block's first read is the right one. */
        entries[low].block->last_index = (uint32_t)(BLOCK_ITEMS * (double)(address - entries[low - 1].end) /
                                                    (double)(entries[low].end - entries[low - 1].end));
    return ((struct ranges *)ranges)->last_block = low;
}

static size_t search_items(const struct ranges *ranges, struct range_block *block, uint64_t address)
{
    size_t low = 0, high = block->count - 1;

    for (size_t near = block->last_index; near <= MIN(block->last_index + (size_t)1, high); near++)
        if (item_in(ranges, block, near)->end > address &&
            (!near || item_in(ranges, block, near - 1)->end <= address))
            return near;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (item_in(ranges, block, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return block->last_index = low;
}

/* Where the first item is that ends after `address`. One call or fault asks for the same place many times. */
static struct position search(const struct ranges *ranges, uint64_t address)
{
    size_t count = ranges_block_count(ranges);

    if (!count || entries_of(ranges)[count - 1].end <= address)
        return (struct position){count, 0};

    size_t block = search_blocks(ranges, address);
    return (struct position){block, search_items(ranges, ranges_block(ranges, block), address)};
}

void *ranges_from(const struct ranges *ranges, uint64_t address)
{
    return item_at(ranges, search(ranges, address));
}

void *ranges_before(const struct ranges *ranges, uint64_t address)
{
    struct position at = search(ranges, address);

    if (at.index)
        return item_at(ranges, (struct position){at.block, at.index - 1});
    return at.block ? last_in(ranges, ranges_block(ranges, at.block - 1)) : NULL;
}

void *ranges_find(const struct ranges *ranges, uint64_t address)
{
    struct range *range = ranges_from(ranges, address);

    return range && range->start <= address ? range : NULL;
}

/* The caller puts an item into it. NULL at the cap. */
static struct range_block *add_block(struct ranges *ranges, size_t index)
{
    size_t later = ranges_block_count(ranges) - index;
    AUTO_FREE struct range_block *block = ranges_bytes(ranges) + block_bytes(ranges) <= ranges->max_bytes
                                              ? calloc(1, block_bytes(ranges))
                                              : NULL;

    if (!block || buffer_reserve(&ranges->blocks, sizeof(struct block_entry)) < 0)
        return NULL;
    struct block_entry *blocks = entries_of(ranges);
    memmove(&blocks[index + 1], &blocks[index], later * sizeof(*blocks));
    ranges->blocks.size += sizeof(*blocks);
    block->count = 0;
    return blocks[index].block = TAKE(block);
}

static void remove_block(struct ranges *ranges, size_t index)
{
    struct block_entry *blocks = entries_of(ranges);

    free(blocks[index].block);
    ranges->blocks.size -= sizeof(*blocks);
    memmove(&blocks[index], &blocks[index + 1], (ranges_block_count(ranges) - index) * sizeof(*blocks));
}

/* Moves `at` to where there is room for an item in that place. Items that come in order leave full blocks. */
static bool make_room(struct ranges *ranges, struct position *at)
{
    if (at->index == 0 && at->block && ranges_block(ranges, at->block - 1)->count < BLOCK_ITEMS) {
        at->index = ranges_block(ranges, --at->block)->count;
        return true;
    }
    struct range_block *block =
        at->block < ranges_block_count(ranges) ? ranges_block(ranges, at->block) : NULL;
    if (block && block->count < BLOCK_ITEMS)
        return true;
    if (!block || at->index == 0)
        return add_block(ranges, at->block) != NULL;

    struct range_block *upper = add_block(ranges, at->block + 1);
    if (!upper)
        return false;
    block->count = upper->count = BLOCK_ITEMS / 2;
    memcpy(upper->items, item_in(ranges, block, block->count), upper->count * ranges->item_size);
    note_end(ranges, at->block);
    note_end(ranges, at->block + 1);
    if (at->index > block->count)
        *at = (struct position){at->block + 1, at->index - block->count};
    return true;
}

/* Puts an item with this range before `at`. The caller fills in the rest. NULL at the cap. */
static struct range *insert(struct ranges *ranges, struct position at, struct range range)
{
    if (!make_room(ranges, &at))
        return NULL;
    struct range_block *block = ranges_block(ranges, at.block);
    struct range *item = item_in(ranges, block, at.index);

    memmove((char *)item + ranges->item_size, item, (block->count++ - at.index) * ranges->item_size);
    *item = range;
    note_end(ranges, at.block);
    return item;
}

static void cut_end(struct ranges *ranges, struct position at, uint64_t end)
{
    item_at(ranges, at)->end = end;
    note_end(ranges, at.block);
}

static void cut_out_middle(struct ranges *ranges, struct position at, uint64_t start, uint64_t end)
{
    struct range *lower = insert(ranges, at, (struct range){item_at(ranges, at)->start, start});

    if (!lower) {
        cut_end(ranges, at, start);
        return;
    }
    struct range *upper = ranges_from(ranges, start);
    memcpy(lower + 1, upper + 1, ranges->item_size - sizeof(*upper));
    upper->start = end;
}

void ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct position at = search(ranges, start);
    struct range *first = item_at(ranges, at);

    if (start >= end || !first || first->start >= end)
        return;
    if (first->start < start && first->end > end) {
        cut_out_middle(ranges, at, start, end);
        return;
    }
    if (first->start < start) {
        cut_end(ranges, at, start);
        at = search(ranges, start);
    }
    while (at.block < ranges_block_count(ranges)) {
        struct range_block *block = ranges_block(ranges, at.block);
        size_t kept = at.index;

        while (kept < block->count && item_in(ranges, block, kept)->end <= end)
            kept++;
        size_t later = block->count - kept;
        memmove(item_in(ranges, block, at.index), item_in(ranges, block, kept), later * ranges->item_size);
        block->count = at.index + later;
        if (later) {
            item_at(ranges, at)->start = MAX(item_at(ranges, at)->start, end);
            return;
        }
        if (block->count) {
            note_end(ranges, at.block);
            at = (struct position){at.block + 1, 0};
        } else {
            remove_block(ranges, at.block);
        }
    }
}

void *ranges_put(struct ranges *ranges, const void *item)
{
    const struct range *range = item;

    if (range->start >= range->end)
        return NULL;
    struct position at = search(ranges, range->start);
    struct range *place = item_at(ranges, at);
    if (!place || place->start != range->start || place->end != range->end) {
        if (place && place->start < range->end) {
            ranges_clear(ranges, range->start, range->end);
            at = search(ranges, range->start);
        }
        place = insert(ranges, at, *range);
    }
    return place ? memcpy(place, item, ranges->item_size) : NULL;
}

int ranges_copy(struct ranges *to, const struct ranges *from)
{
    for (size_t i = 0; i < ranges_block_count(from); i++) {
        const struct range_block *block = ranges_block(from, i);
        struct range_block *copy = add_block(to, i);

        if (!copy)
            return -ENOMEM;
        memcpy(copy, block, sizeof(*block) + block->count * from->item_size);
        note_end(to, i);
    }
    return 0;
}

void ranges_release(struct ranges *ranges)
{
    for (size_t i = 0; i < ranges_block_count(ranges); i++)
        free(ranges_block(ranges, i));
    buffer_release(&ranges->blocks);
}
