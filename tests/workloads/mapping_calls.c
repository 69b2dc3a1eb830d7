/* mapping_calls [SCENARIO COUNT]...: calls whose result cannot be read from their arguments. */
#include "causes.h"

WRITER(write_pages)

#define MAPPER(name) \
    SITE static char *name(char *address, size_t count, int flags) \
    { \
        char *pages = mmap(address, count * PAGE, READ_WRITE, ANONYMOUS | flags, -1, 0); \
        if (pages != MAP_FAILED) \
            madvise(pages, count *PAGE, MADV_NOHUGEPAGE); \
        return pages; \
    }

MAPPER(map_survivor)
MAPPER(map_in_vain)
MAPPER(map_at_hint)
MAPPER(map_past_hint)
MAPPER(map_aligned)
MAPPER(map_small)
MAPPER(map_filled)

static void refused(size_t count)
{
    char *pages = map_survivor(NULL, 2 * count, 0);

    write_pages(pages, count);
    MUST(map_in_vain(pages, count, MAP_FIXED_NOREPLACE) == MAP_FAILED);
    MUST(munmap(pages + 1, count * PAGE) < 0);
    MUST(mremap(pages, count * PAGE, 2 * count * PAGE, 0) == MAP_FAILED);
    write_pages(pages + count * PAGE, count);
}

static void hints(size_t count)
{
    char *hole = fresh_pages(count);

    MUST(munmap(hole, count * PAGE) == 0 && map_at_hint(hole, count, 0) == hole);
    char *elsewhere = map_past_hint(hole, count, 0);
    write_pages(hole, count);
    write_pages(elsewhere, count);
    write_pages(map_aligned(NULL, 2 * HUGE_PAGE / PAGE, 0), count);
}

SITE static char *move_anywhere(char *pages, size_t count)
{
    char *moved = mremap(pages, count * PAGE, 3 * count * PAGE, MREMAP_MAYMOVE);

    MUST(moved != MAP_FAILED && moved != pages);
    return moved;
}

static void move(size_t count)
{
    char *pages = map_small(NULL, 2 * count, 0);

    write_pages(pages, count);
    write_pages(move_anywhere(pages, count) + count * PAGE, 2 * count);
}

SITE static void discard(char *pages, size_t count)
{
    MUST(madvise(pages, count * PAGE, MADV_DONTNEED) == 0);
}

static void refill(size_t count)
{
    char *pages = map_filled(NULL, count, MAP_POPULATE);

    for (volatile int round = 0; round < 2; round++) { /* Unrolled, it would have two stacks. */
        discard(pages, count);
        write_pages(pages, count);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"refused", refused}, {"hints", hints}, {"move", move}, {"refill", refill}, {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
