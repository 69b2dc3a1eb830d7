/* causes_sizes [SCENARIO COUNT]...: faults whose cause or size differs from what it seems to be. */
#include "causes.h"

#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#define PAGES_IN_HUGE (HUGE_PAGE / PAGE)
#define MOVING_HUGE_PAGES 4

WRITER(prepare)
READER(read_moving_pages)
WRITER(write_moving_pages)

struct toucher {
    char *pages;
    size_t count;
    atomic_size_t faults;
    atomic_bool stop;
};

static size_t thread_faults(void)
{
    return (size_t)thread_usage().ru_minflt;
}

static void *keep_touching(void *argument)
{
    struct toucher *toucher = argument;

    for (size_t before = thread_faults(); !toucher->stop; toucher->faults = thread_faults() - before) {
        read_moving_pages(toucher->pages, toucher->count);
        write_moving_pages(toucher->pages, toucher->count);
    }
    return NULL;
}

/* Moves filled pages under another thread, until that thread has met `count` of them on their way. */
static void disturb(char *pages, size_t size, size_t count, void (*move)(char *pages, size_t round))
{
    struct toucher toucher = {.pages = pages, .count = size};
    pthread_t thread;

    prepare(pages, size);
    MUST(pthread_create(&thread, NULL, keep_touching, &toucher) == 0);
    for (size_t round = 0; toucher.faults < count; round++)
        move(pages, round);
    toucher.stop = true;
    MUST(pthread_join(thread, NULL) == 0);
}

/* Advice on a part of a huge page splits it. */
static void split_and_join(char *pages, size_t round)
{
    char *huge = pages + round % MOVING_HUGE_PAGES * HUGE_PAGE;

    MUST(madvise(huge, PAGE, MADV_COLD) == 0);
    madvise(huge, HUGE_PAGE, MADV_COLLAPSE);
}

static void split(size_t count)
{
    disturb(map_huge_pages(MOVING_HUGE_PAGES), MOVING_HUGE_PAGES * PAGES_IN_HUGE, count, split_and_join);
}

static void move_to_other_node(char *pages, size_t round)
{
    unsigned long node = 1UL << round % 2;

    MUST(syscall(SYS_mbind, pages, PAGES_IN_HUGE * PAGE, MPOL_BIND, &node, 8 * sizeof(node), MPOL_MF_MOVE) ==
         0);
}

/* Needs two NUMA nodes. */
static void migrate(size_t count)
{
    disturb(fresh_pages(PAGES_IN_HUGE), PAGES_IN_HUGE, count, move_to_other_node);
}

WRITER(write_fallocated)
READER(read_fallocated)

static char *map_fallocated(size_t count)
{
    int fd = memfd_create("fallocated", MFD_CLOEXEC);

    MUST(fallocate(fd, 0, 0, (off_t)(count * PAGE)) == 0);
    return map_pages(count, READ_WRITE, MAP_SHARED, fd);
}

static void fallocated(size_t count)
{
    write_fallocated(map_fallocated(count), count);
    read_fallocated(map_fallocated(count), count);
}

READER(read_holes)
READER(read_half_holes)

static void holes(size_t count)
{
    int empty = make_file("holes", 0), half = make_file("half-holes", count / 2);

    MUST(ftruncate(empty, (off_t)(count * PAGE)) == 0 && ftruncate(half, (off_t)(count * PAGE)) == 0);
    MUST(posix_fadvise(half, 0, 0, POSIX_FADV_DONTNEED) == 0);
    read_holes(map_pages(count, PROT_READ, MAP_SHARED, empty), count);
    char *pages = map_pages(count, PROT_READ, MAP_SHARED, half);
    MUST(madvise(pages, count * PAGE, MADV_RANDOM) == 0);
    read_half_holes(pages, count);
}

WRITER(write_sparsely)

/* One write to each of `count` blocks that may be huge pages. */
static void sparse_huge(size_t count)
{
    char *pages = map_huge_pages(count);

    for (size_t i = 0; i < count; i++)
        write_sparsely(pages + i * HUGE_PAGE, 1);
}

WRITER(write_densely)

static void dense_huge(size_t count)
{
    write_densely(map_huge_pages(count), count * PAGES_IN_HUGE);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"split", split}, {"migrate", migrate},         {"fallocated", fallocated},
        {"holes", holes}, {"sparse-huge", sparse_huge}, {"dense-huge", dense_huge},
        {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
