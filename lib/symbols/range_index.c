/* Overlapping ranges in a sorted array; each knows how far its predecessors reach, which ends a search. */
#include "range_index.h"

#define MAX_RANGES ((size_t)8 << 20)
#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

int range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
    struct range range = {.start = start, .end = end, .value = value};

    if (end <= start)
        return 0;
    index->ranges.limit = MAX_RANGES * sizeof(range);
    return buffer_append(&index->ranges, &range, sizeof(range));
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static void order_by_digit(struct range *to, const struct range *from, size_t count, unsigned shift)
{
    size_t starts[DIGITS + 1] = {0};

    for (size_t i = 0; i < count; i++)
        starts[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/*
 * With qsort(), sorting is most of the cost of opening a large library. False if this does not apply: it
 * keeps ranges with one start in their order, so their values must rise already.
 */
static bool radix_sort(struct range *ranges, size_t count)
{
    uint64_t differing_bits = 0;

    for (size_t i = 1; i < count; i++) {
        if (ranges[i].value < ranges[i - 1].value)
            return false;
        differing_bits |= ranges[i].start ^ ranges[0].start;
    }
    AUTO_FREE struct range *spare = count >= DIGITS ? malloc(count * sizeof(*spare)) : NULL;
    struct range *from = ranges;

    if (!spare)
        return false;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        struct range *to = from == ranges ? spare : ranges;

        if ((differing_bits >> shift) % DIGITS == 0)
            continue;
        order_by_digit(to, from, count, shift);
        from = to;
    }
    if (from != ranges)
        memcpy(ranges, from, count * sizeof(*ranges));
    return true;
}

void range_index_sort(struct range_index *index)
{
    uint64_t reach = 0;

    index->sorted = range_index_count(index);
    if (index->sorted == 0)
        return;
    if (!radix_sort(range_index_at(index, 0), index->sorted))
        qsort(index->ranges.data, index->sorted, sizeof(struct range), compare_ranges);
    for (size_t i = 0; i < index->sorted; i++) {
        struct range *range = range_index_at(index, i);

        reach = MAX(reach, range->end);
        range->reach = reach;
    }
}

void range_index_release(struct range_index *index)
{
    buffer_release(&index->ranges);
    *index = (struct range_index){0};
}

struct range_search range_index_search_span(const struct range_index *index, uint64_t first, uint64_t last)
{
    return (struct range_search){
        .index = index, .first = first, .last = last, .next = range_index_count(index)};
}

struct range_search range_index_search(const struct range_index *index, uint64_t address)
{
    return range_index_search_span(index, address, address);
}

static size_t count_starting_by(const struct range_index *index, uint64_t address)
{
    size_t low = 0, high = index->sorted;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (range_index_at(index, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *range_search_next(struct range_search *search)
{
    const struct range_index *index = search->index;

    while (search->next > 0) {
        if (search->next == index->sorted)
            search->next = count_starting_by(index, search->last);
        if (search->next == 0)
            break;
        const struct range *range = range_index_at(index, --search->next);

        if (range->start <= search->last && search->first < range->end)
            return range;
        if (search->next < index->sorted && range->reach <= search->first)
            search->next = 0;
    }
    return NULL;
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    struct range_search search = range_index_search(index, address);

    return range_search_next(&search);
}
