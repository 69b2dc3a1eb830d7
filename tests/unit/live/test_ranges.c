#include "live/ranges.h"
#include "unit.h"

enum {
    SPACE = 64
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
    uint64_t end = 0;

    RANGES_FOREACH (ranges, const struct item, item) {
        if (item->range.start < end || item->range.start >= item->range.end)
            ck_abort_msg("[%lu, %lu) follows %lu", item->range.start, item->range.end, end);
        end = item->range.end;
    }
}

/* With a cap, an address may lose its label, and may never get a wrong one. */
static void compare_with_an_array(size_t cap)
{
    struct ranges ranges = {.items.limit = cap * sizeof(struct item), .item_size = sizeof(struct item)};
    uint64_t expected[SPACE] = {0};
    unsigned seed = 1;

    for (uint64_t step = 1; step < 5000; step++) {
        uint64_t start = rand_r(&seed) % SPACE, length = rand_r(&seed) % (step % 20 ? 6 : SPACE);
        struct item item = {{start, MIN(start + length, SPACE)}, rand_r(&seed) % 3 ? step : 0};

        if (!item.label)
            ranges_clear(&ranges, item.range.start, item.range.end);
        else if (ranges_put(&ranges, &item) < 0 && cap)
            item.label = 0;
        for (uint64_t address = start; address < item.range.end; address++)
            expected[address] = item.label;
        for (uint64_t address = 0; address < SPACE; address++)
            if (label_at(&ranges, address) != expected[address] && (!cap || label_at(&ranges, address)))
                ck_abort_msg("address %lu at step %lu", address, step);
        assert_ordered(&ranges);
    }
    ck_assert(!cap || ranges.items.capacity <= ranges.items.limit + 1);
    buffer_release(&ranges.items);
}

TEST(ranges_agree_with_an_array_under_random_changes)
{
    compare_with_an_array(0);
}

TEST(full_ranges_forget_but_never_mislabel)
{
    compare_with_an_array(5);
}
