/*
 * Functions that each leave a known number of pages in memory. Usage: holders MODE [NUMBER]
 *
 *   ways      one function for each way in which pages come and go; then a fork
 *   large     NUMBER MiB from two callers of one instruction, beside as much churn. The next argument is the
 *             pages of the smaller in each turn, and one more puts all in one mapping
 *   hog       takes NUMBER MiB, one at a time; then as many as the next argument says
 *   leak      keeps NUMBER pages of each request and churns as many as the next argument says, until it is
 * killed cache     the same for the first 100 requests, and then replaces the oldest
 */
#include "workload.h"

#include <stdint.h>
#include <string.h>
#include <sys/wait.h>

#define UNIT 1024 /* pages */
#define MIB (1UL << 20)
#define HUGE_PAGE (2 * MIB)
#define CACHE_ENTRIES 100
#define REQUEST_PAUSE_US 10000

static size_t bytes(size_t pages)
{
    return pages * page_size();
}

SITE static char *touch(char *pages, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((volatile char *)pages)[bytes(i)] = 1;
    return pages;
}

/* The same at an instruction of the calling function. */
#define TOUCH(pages, count) \
    for (size_t i = 0, size = page_size(); i < (count); i++) \
    ((volatile char *)(pages))[i * size] = 1

SITE static char *keep_four(void)
{
    char *pages = fresh_pages(4 * UNIT);

    TOUCH(pages, 4 * UNIT);
    return pages;
}

SITE static void unmap_middle(void)
{
    char *pages = fresh_pages(4 * UNIT);

    TOUCH(pages, 4 * UNIT);
    MUST(munmap(pages + bytes(UNIT), bytes(2 * UNIT)) == 0);
}

SITE static void discard_three(void)
{
    char *pages = fresh_pages(4 * UNIT);

    TOUCH(pages, 4 * UNIT);
    MUST(madvise(pages, bytes(3 * UNIT), MADV_DONTNEED) == 0);
}

SITE static void free_lazily(void)
{
    char *pages = fresh_pages(UNIT);

    TOUCH(pages, UNIT);
    MUST(madvise(pages, bytes(UNIT), MADV_FREE) == 0);
}

SITE static void map_over(void)
{
    char *pages = fresh_pages(2 * UNIT);

    TOUCH(pages, 2 * UNIT);
    MUST(mmap(pages, bytes(UNIT), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == pages);
}

SITE static void shrink_heap(void)
{
    sbrk((intptr_t)(-(uintptr_t)sbrk(0) % page_size()));
    char *pages = sbrk((intptr_t)bytes(3 * UNIT));

    madvise(pages, bytes(3 * UNIT), MADV_NOHUGEPAGE);
    TOUCH(pages, 3 * UNIT);
    sbrk(-(intptr_t)bytes(UNIT));
}

/* The page behind it is taken, so it must move in order to grow. */
SITE static void move_and_halve(void)
{
    char *pages = fresh_pages(2 * UNIT + 1);

    TOUCH(pages, 2 * UNIT);
    char *moved = mremap(pages, bytes(2 * UNIT), bytes(8 * UNIT), MREMAP_MAYMOVE);
    MUST(moved != MAP_FAILED && moved != pages);
    MUST(mremap(moved, bytes(8 * UNIT), bytes(UNIT), 0) == moved);
}

SITE static void populate_by_mmap(void)
{
    MUST(mmap(NULL, bytes(UNIT), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
         MAP_FAILED);
}

SITE static void populate_by_madvise(void)
{
    MUST(madvise(fresh_pages(2 * UNIT), bytes(UNIT), MADV_POPULATE_WRITE) == 0);
}

SITE static void populate_by_mlock(void)
{
    MUST(mlock(fresh_pages(2 * UNIT), bytes(UNIT)) == 0);
}

SITE static void only_read(void)
{
    volatile char *pages = fresh_pages(2 * UNIT);

    for (size_t i = 0; i < UNIT; i++)
        (void)pages[bytes(i)];
    MUST(madvise((char *)pages + bytes(UNIT), bytes(UNIT), MADV_POPULATE_READ) == 0);
}

/* Keeps 7 MiB, whether or not the kernel grants huge pages. */
SITE static void split_huge_page(void)
{
    char *room = fresh_pages(5 * HUGE_PAGE / page_size());
    char *pages = room + -(uintptr_t)room % HUGE_PAGE;

    madvise(pages, 4 * HUGE_PAGE, MADV_HUGEPAGE);
    TOUCH(pages, 4 * HUGE_PAGE / page_size());
    MUST(munmap(pages + MIB, MIB) == 0);
}

SITE static void copy_from_file(void)
{
    int file = memfd_create("holders", 0);

    MUST(file >= 0 && ftruncate(file, (off_t)bytes(2 * UNIT)) == 0);
    char *own = mmap(NULL, bytes(UNIT), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    char *shared = mmap(NULL, bytes(UNIT / 8), PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)bytes(UNIT));
    MUST(own != MAP_FAILED && shared != MAP_FAILED);
    TOUCH(own, UNIT);
    TOUCH(shared, UNIT / 8);
}

SITE static void pass_through_peak(void)
{
    char *pages = fresh_pages(8 * UNIT);

    TOUCH(pages, 8 * UNIT);
    MUST(munmap(pages, bytes(8 * UNIT)) == 0);
}

SITE static void copy_in_child(char *pages)
{
    TOUCH(pages, UNIT);
}

static void try_all_ways(void)
{
    char *kept = keep_four();

    unmap_middle();
    discard_three();
    free_lazily();
    map_over();
    shrink_heap();
    move_and_halve();
    populate_by_mmap();
    populate_by_madvise();
    populate_by_mlock();
    only_read();
    split_huge_page();
    copy_from_file();
    pass_through_peak();
    step("held");
    if (fork() == 0) {
        copy_in_child(kept);
        step("%d", getpid());
        _exit(0);
    }
    wait(NULL);
}

SITE static void hold_tenth(char *pages, size_t count)
{
    touch(pages, count)[0] = 2;
}

SITE static void hold_rest(char *pages, size_t count)
{
    touch(pages, count)[0] = 2;
}

SITE static void churn(size_t count)
{
    MUST(munmap(touch(fresh_pages(count), count), bytes(count)) == 0);
}

/* In one mapping, nothing but samples can tell the two callers apart. */
static void hold_much(size_t mebibytes, size_t count, int in_one_mapping)
{
    size_t rounds = mebibytes * MIB / bytes(10 * count);
    char *all = in_one_mapping ? fresh_pages(rounds * 10 * count) : NULL;

    for (size_t i = 0; i < rounds; i++) {
        hold_tenth(all ? all + bytes(i * 10 * count) : fresh_pages(count), count);
        churn(10 * count);
        hold_rest(all ? all + bytes((i * 10 + 1) * count) : fresh_pages(9 * count), 9 * count);
    }
    step("held");
}

SITE static void hog(size_t mebibytes)
{
    for (size_t i = 0; i < mebibytes; i++)
        touch(fresh_pages(MIB / page_size()), MIB / page_size())[0] = 2;
    step("held");
}

SITE static char *remember(size_t count)
{
    char *pages = fresh_pages(count);

    TOUCH(pages, count);
    return pages;
}

static void serve(size_t count, size_t churned, int evicts)
{
    char *entries[CACHE_ENTRIES] = {0};

    for (size_t request = 0;; request++) {
        char **entry = &entries[request % CACHE_ENTRIES];

        if (request % 10 == 0 && churned)
            churn(churned);
        if (evicts && *entry)
            munmap(*entry, bytes(count));
        *entry = remember(count);
        usleep(REQUEST_PAUSE_US);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "ways";
    size_t number = number_argument(argc, argv, 2, 0);

    step("ready");
    if (strcmp(mode, "ways") == 0)
        try_all_ways();
    else if (strcmp(mode, "large") == 0)
        hold_much(number, number_argument(argc, argv, 3, MIB / page_size()), argc > 4);
    else if (strcmp(mode, "hog") == 0)
        for (int i = 2; i < argc; i++)
            hog(number_argument(argc, argv, i, 0));
    else
        serve(number, number_argument(argc, argv, 3, 4 * UNIT), strcmp(mode, "cache") == 0);
    return 0;
}
