#include "record/address_space.h"

#include "live/page.h"

#define MAX_PIECE_BYTES (64 << 20) /* for all processes */
#define MAX_PIECE_BYTES_A_PROCESS (MAX_PIECE_BYTES / 2)
#define MAX_RELEASED_BYTES_A_PROCESS (256 << 10)
#define GROWING_FLAGS (MAPPING_STACK | MAPPING_HEAP)

void space_code_has_changed(struct address_space *space)
{
    space->code_version = ++space->totals->last_code_version;
}

void space_init(struct address_space *space, struct space_totals *totals)
{
    *space = (struct address_space){
        .totals = totals,
        .pieces = {.item_size = sizeof(struct piece)},
        .released = {.item_size = sizeof(struct released), .max_bytes = MAX_RELEASED_BYTES_A_PROCESS},
    };
    space_code_has_changed(space);
}

/* At the cap for all, a process can still have the few pieces that most processes need. */
static size_t begin_change(struct address_space *space)
{
    size_t bytes = ranges_bytes(&space->pieces);

    space->pieces.max_bytes = space->totals->bytes < MAX_PIECE_BYTES           ? MAX_PIECE_BYTES_A_PROCESS
                              : space->totals->bytes < MAX_PIECE_BYTES / 4 * 5 ? 16 << 10
                                                                               : 0;
    return bytes;
}

static void end_change(struct address_space *space, size_t bytes_before)
{
    space->totals->bytes += ranges_bytes(&space->pieces) - bytes_before;
    space->totals->has_changed = true;
    space->version++;
}

void space_release(struct address_space *space)
{
    size_t bytes = begin_change(space);

    ranges_release(&space->pieces);
    ranges_release(&space->released);
    end_change(space, bytes);
}

void space_inherit(struct address_space *child, const struct address_space *parent)
{
    size_t bytes = begin_change(child);

    ranges_copy(&child->pieces, &parent->pieces);
    end_change(child, bytes);
    child->heap_end = parent->heap_end;
    RANGES_FOREACH (&child->pieces, struct piece, piece)
        piece->row = 0;
}

static bool holds_code(const struct address_space *space, struct range range)
{
    RANGES_FOREACH_IN(&space->pieces, range, const struct piece, piece)
    if (piece->flags & MAPPING_EXEC)
        return true;
    return false;
}

struct piece *space_replace(struct address_space *space, struct range range, const struct piece *piece)
{
    if (range.start >= range.end)
        return NULL;
    if ((piece && piece->flags & MAPPING_EXEC) || holds_code(space, range))
        space_code_has_changed(space);

    size_t bytes = begin_change(space);
    struct piece *copy = piece ? ranges_put(&space->pieces, piece) : NULL;
    if (!piece)
        ranges_clear(&space->pieces, range.start, range.end);
    end_change(space, bytes);
    return copy;
}

static bool has_same_backing(const struct piece *a, const struct piece *b)
{
    return a->file == b->file && a->file_origin == b->file_origin;
}

/* The kernel calls the neighbours of the heap and the stack by their names too. */
static uint16_t updated_flags(const struct piece *old, const struct piece *mapping)
{
    return (mapping->flags & ~GROWING_FLAGS) | (old->flags & GROWING_FLAGS);
}

/* The piece for an address of `mapping` at which there is none; `next` is the first above it. */
static struct piece fill_gap(const struct address_space *space, const struct piece *mapping, uint64_t address,
                             const struct piece *next)
{
    const struct piece *previous = ranges_before(&space->pieces, address);
    bool stack_grew =
        next && next->flags & mapping->flags & MAPPING_STACK && next->range.end <= mapping->range.end;
    struct piece part = stack_grew ? *next : *mapping;

    part.row = 0;
    part.range.start = MAX(mapping->range.start, previous ? previous->range.end : 0);
    if (next && !stack_grew)
        part.range.end = MIN(part.range.end, next->range.start);
    return part;
}

struct piece *space_update_at(struct address_space *space, const struct piece *mapping, uint64_t address)
{
    struct piece *old = ranges_from(&space->pieces, address), part = *mapping;

    if (!old || old->range.start > address) {
        part = fill_gap(space, mapping, address, old);
    } else if (!has_same_backing(old, mapping)) {
        part.range = range_overlap(old->range, mapping->range);
    } else if (updated_flags(old, mapping) == old->flags) {
        return old;
    } else {
        part = *old;
        part.range = range_overlap(old->range, mapping->range);
        part.flags = updated_flags(old, mapping);
        part.row = 0;
    }
    return space_replace(space, part.range, &part);
}

void space_update(struct address_space *space, const struct piece *mapping)
{
    for (uint64_t address = mapping->range.start; address < mapping->range.end;) {
        const struct piece *piece = space_update_at(space, mapping, address);

        address = piece ? piece->range.end : mapping->range.end;
    }
}

void space_forget_code(struct address_space *space)
{
    for (const struct piece *piece = ranges_from(&space->pieces, 0); piece;) {
        struct range range = piece->range;

        if (piece->flags & MAPPING_EXEC)
            space_replace(space, range, NULL);
        piece = ranges_from(&space->pieces, range.end);
    }
}

void space_move_heap_end(struct address_space *space, struct range heap, uint32_t origin)
{
    uint64_t old_end = MAX(space->heap_end, heap.start);
    const struct piece *last = old_end > heap.start ? space_piece_at(space, old_end - 1) : NULL;
    struct piece grown = {{old_end, heap.end},
                          NOTHING_TOUCHED,
                          .origin = origin,
                          .flags = MAPPING_READ | MAPPING_WRITE | MAPPING_HEAP};

    space->heap_end = heap.end;
    if (heap.end <= old_end) {
        space_replace(space, (struct range){heap.end, old_end}, NULL);
        return;
    }
    if (last && last->flags == grown.flags) {
        grown = *last;
        grown.range.end = heap.end;
        grown.row = 0;
    }
    space_replace(space, grown.range, &grown);
}

static void forget_older_releases(struct ranges *ranges)
{
    struct ranges kept = {.item_size = ranges->item_size, .max_bytes = ranges->max_bytes / 4 * 3};
    double mean_ns = 0, count = 0;

    RANGES_FOREACH (ranges, const struct released, released)
        mean_ns += ((double)released->time_ns - mean_ns) / ++count;
    RANGES_FOREACH (ranges, const struct released, released)
        if ((double)released->time_ns >= mean_ns)
            ranges_put(&kept, released);
    kept.max_bytes = ranges->max_bytes;
    ranges_release(ranges);
    *ranges = kept;
}

void space_add_released(struct address_space *space, const struct released *released)
{
    if (ranges_put(&space->released, released))
        return;
    forget_older_releases(&space->released);
    ranges_put(&space->released, released);
}
