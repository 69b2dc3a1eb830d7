/* explain_growth HOW MIB: uses new memory in one of the ways below. */
#include "workload.h"

#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#define PAGE 4096
#define STEADY_STEPS 64
#define FORKS 8

static double seconds(clockid_t clock)
{
    struct timespec now;

    MUST(clock_gettime(clock, &now) == 0);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

SITE static void fill_table(volatile char *table, size_t size)
{
    MUST(table != NULL && table != MAP_FAILED);
    for (size_t at = 0; at < size; at += PAGE)
        table[at] = 1;
}

SITE static void update_table(volatile char *table, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        table[at]++;
}

static void from_malloc(size_t size)
{
    char *table = malloc(size);

    fill_table(table, size);
    free(table);
}

static void small_pages_from_malloc(size_t size)
{
    char *table = malloc(size);

    MUST(table && madvise(table - (uintptr_t)table % PAGE, size, MADV_NOHUGEPAGE) == 0);
    fill_table(table, size);
    free(table);
}

static void from_malloc_without_huge_pages(size_t size)
{
    MUST(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    from_malloc(size);
}

static void small_pages(size_t size)
{
    fill_table(fresh_pages(size / PAGE), size);
}

static void populated(size_t size)
{
    char *table = fresh_pages(size / PAGE);

    MUST(madvise(table, size, MADV_POPULATE_WRITE) == 0);
    fill_table(table, size);
}

static void huge_pages(size_t size)
{
    char *table = fresh_pages(size / PAGE);

    MUST(madvise(table, size, MADV_HUGEPAGE) == 0);
    fill_table(table, size);
}

/* However slow the machine, most of its life comes after its faults. */
static void warm_up(size_t size)
{
    double start = seconds(CLOCK_MONOTONIC);

    small_pages(size);
    usleep((useconds_t)((4 * (seconds(CLOCK_MONOTONIC) - start) + 0.5) * 1e6));
}

static void steady(size_t size)
{
    for (int i = 0; i < STEADY_STEPS; i++) {
        small_pages(size / STEADY_STEPS);
        usleep(15000);
    }
}

static void healthy(size_t size)
{
    char *table = fresh_pages(size / PAGE);

    fill_table(table, size);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < 0.5)
        update_table(table, size);
}

/* Each child holds on to the old pages until the parent has written to all of them. */
static void snapshots(size_t size)
{
    char *table = fresh_pages(size / PAGE), byte;

    MUST(madvise(table, size, MADV_POPULATE_WRITE) == 0);
    for (int i = 0; i < FORKS; i++) {
        int ends[2];

        MUST(pipe(ends) == 0);
        if (fork() == 0)
            _exit(close(ends[1]) || read(ends[0], &byte, 1));
        update_table(table, size);
        MUST(close(ends[0]) == 0 && close(ends[1]) == 0 && wait(NULL) > 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(size_t size);
    } ways[] = {
        {"malloc", from_malloc}, {"small-malloc", small_pages_from_malloc},
        {"small", small_pages},  {"populate", populated},
        {"huge", huge_pages},    {"warm-up", warm_up},
        {"steady", steady},      {"healthy", healthy},
        {"fork", snapshots},     {"no-huge-pages", from_malloc_without_huge_pages},
    };

    for (size_t i = 0; argc == 3 && i < sizeof(ways) / sizeof(ways[0]); i++) {
        if (strcmp(ways[i].name, argv[1]) == 0) {
            ways[i].run(number_argument(argc, argv, 2, 1) << 20);
            return 0;
        }
    }
    return 2;
}
