#include "live/ranges.h"
#include "unit.h"

enum {
    SPACE = 600, /* enough for many blocks */
    ONE_BLOCK_BYTES = 1000
};

struct item {
    struct range range;
    uint64_t label;
};

static uint64_t label_at(const struct ranges *ranges, uint64_t address)
{
    const struct item *item = ranges_find(ranges, address);

    return item ? item->label : 0;
}

static void assert_ordered(const struct ranges *ranges)
{
    const struct item *previous = NULL;

    RANGES_FOREACH (ranges, const struct item, item) {
        uint64_t end = previous ? previous->range.end : 0;

        if (item->range.start < end || item->range.start >= item->range.end)
            ck_abort_msg("[%lu, %lu) follows %lu", item->range.start, item->range.end, end);
        if (ranges_before(ranges, item->range.start) != previous || ranges_from(ranges, end) != item)
            ck_abort_msg("the neighbours of %lu are not found", item->range.start);
        previous = item;
    }
}

/* With a cap, an address may lose its label, and may never get a wrong one. */
static void compare_with_an_array(size_t max_bytes)
{
    struct ranges ranges = {.item_size = sizeof(struct item), .max_bytes = max_bytes}, copy = ranges;
    bool may_forget = max_bytes != SIZE_MAX;
    uint64_t expected[SPACE] = {0};
    unsigned seed = 1;

    for (uint64_t step = 1; step < 3000; step++) {
        uint64_t start = rand_r(&seed) % SPACE, length = rand_r(&seed) % (step % 200 ? 6 : SPACE);
        struct item item = {{start, MIN(start + length, SPACE)}, rand_r(&seed) % 4 ? step : 0};

        if (!item.label)
            ranges_clear(&ranges, item.range.start, item.range.end);
        else if (!ranges_put(&ranges, &item) && may_forget)
            item.label = 0;
        for (uint64_t address = start; address < item.range.end; address++)
            expected[address] = item.label;
        for (uint64_t address = 0; address < SPACE; address++)
            if (label_at(&ranges, address) != expected[address] &&
                (!may_forget || label_at(&ranges, address)))
                ck_abort_msg("address %lu at step %lu", address, step);
        assert_ordered(&ranges);
    }
    ck_assert_uint_le(ranges_bytes(&ranges), max_bytes);
    ck_assert_int_eq(ranges_copy(&copy, &ranges), 0);
    for (uint64_t address = 0; address < SPACE; address++)
        ck_assert_uint_eq(label_at(&copy, address), label_at(&ranges, address));
    ranges_release(&ranges);
    ranges_release(&copy);
}

TEST(ranges_agree_with_an_array_under_random_changes)
{
    compare_with_an_array(SIZE_MAX);
}

TEST(full_ranges_forget_but_never_mislabel)
{
    compare_with_an_array(ONE_BLOCK_BYTES);
}

TEST(ranges_that_come_in_order_fill_their_blocks)
{
    enum {
        COUNT = 60000
    };

    for (int is_falling = 0; is_falling < 2; is_falling++) {
        struct ranges ranges = {.item_size = sizeof(struct item), .max_bytes = SIZE_MAX};

        for (uint64_t i = 0; i < COUNT; i++) {
            uint64_t start = is_falling ? COUNT - i : i;

            ranges_put(&ranges, &(struct item){{start, start + 1}, i});
        }
        ck_assert_uint_le(ranges_bytes(&ranges), COUNT * sizeof(struct item) / 10 * 11);
        ranges_release(&ranges);
    }
}
