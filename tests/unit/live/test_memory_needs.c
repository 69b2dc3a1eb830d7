/* Holds the advice against a model of a cache that evicts the page used longest ago, at sizes that no VM has.
 */
#include "base/clock.h"
#include "live/memory_needs.h"
#include "unit.h"

#define FILE_ID 7
#define ROUNDS 4

typedef uint32_t pattern(uint64_t turn, uint32_t pages);

static uint32_t scattered(uint64_t turn, uint32_t below)
{
    return sampled_member(turn, 1, 31) % (UINT64_C(1) << 31) % below;
}

static uint32_t loop(uint64_t turn, uint32_t pages)
{
    return turn % pages;
}

static uint32_t mostly_a_half(uint64_t turn, uint32_t pages)
{
    return scattered(turn, turn % 200 ? pages / 2 : pages);
}

/* A ring of the cached pages. The last entry is its head. */
struct link {
    uint32_t older, newer;
    bool is_cached, was_read;
};

static void unlink_page(struct link *links, uint32_t page)
{
    links[links[page].older].newer = links[page].newer;
    links[links[page].newer].older = links[page].older;
    links[page].is_cached = false;
}

static void make_newest(struct link *links, uint32_t head, uint32_t page)
{
    links[page] = (struct link){links[head].older, head, true, true};
    links[links[head].older].newer = page;
    links[head].older = page;
}

struct outcome {
    uint64_t refaults; /* in the last round */
    uint64_t needed_pages;
};

static struct outcome simulate(pattern *page_at, uint32_t pages, struct memory_pool pool)
{
    AUTO(memory_needs_free) struct memory_needs *needs = NULL;
    AUTO_FREE struct link *links = calloc(pages + 1, sizeof(*links));
    struct outcome outcome = {0};
    uint64_t cached = 0;

    ck_assert_ok(memory_needs_new(1 << 20, UINT32_MAX, &needs));
    ck_assert_ptr_nonnull(links);
    links[pages] = (struct link){.older = pages, .newer = pages};
    for (uint64_t turn = 0; turn < (uint64_t)ROUNDS * pages; turn++) {
        uint32_t page = page_at(turn, pages), oldest = links[pages].newer;
        struct file_pages_record read = {{.time = SECOND + turn}, page, 1, FILE_ID, pool};

        if (links[page].is_cached) {
            unlink_page(links, page);
        } else {
            outcome.refaults += links[page].was_read && turn / pages == ROUNDS - 1;
            outcome.needed_pages =
                memory_needs_take_read(needs, &read, links[page].was_read) ?: outcome.needed_pages;
            if (++cached > pool.limit_pages) {
                unlink_page(links, oldest);
                memory_needs_take_eviction(needs,
                                           &(struct file_pages_record){read.head, oldest, 1, FILE_ID, {0}});
            }
        }
        make_newest(links, pages, page);
    }
    return outcome;
}

static struct memory_pool full(uint64_t limit_pages)
{
    return (struct memory_pool){limit_pages, 1, true};
}

static void check_advice(pattern *page_at, uint32_t pages, uint64_t limit)
{
    struct outcome before = simulate(page_at, pages, full(limit));

    ck_assert_uint_gt(before.needed_pages, limit);
    ck_assert_uint_le(simulate(page_at, pages, full(before.needed_pages)).refaults, before.refaults / 10);
    ck_assert_uint_gt(simulate(page_at, pages, full(before.needed_pages * 10 / 13)).refaults,
                      before.refaults / 10);
}

TEST(the_advised_limit_is_enough_and_not_much_more)
{
    check_advice(loop, 200000, 50000);
    check_advice(scattered, 200000, 120000);
    check_advice(mostly_a_half, 200000, 30000);
}

TEST(a_need_beyond_reach_gets_no_figure)
{
    ck_assert_uint_eq(simulate(loop, 200000, full(2000)).needed_pages, 0);
}

TEST(a_pool_that_is_not_full_gets_no_figure)
{
    ck_assert_uint_eq(simulate(loop, 20000, (struct memory_pool){10000, 1, false}).needed_pages, 0);
}
