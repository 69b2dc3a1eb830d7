/*
 * storm COUNT: after each step, takes COUNT faults at one instruction, in a strict period of one under
 * seldom() and three under often(). A few rare and major faults are mixed in. `storm COUNT FORKS` has each of
 * FORKS children do the same once.
 */
#include "workload.h"

#include <fcntl.h>
#include <sys/wait.h>

enum {
    PAGES_AT_ONCE = 2000,
    ODD_ONES = 20
};

SITE static void write_page(volatile char *page)
{
    *page = 1;
}

SITE static void read_page(const volatile char *page)
{
    (void)*page;
}

/* The empty statement keeps the call from becoming a jump. */
#define CALLER(name, callee) \
    SITE static void name(volatile char *page) \
    { \
        callee(page); \
        __asm__ volatile(""); \
    }
CALLER(seldom, write_page)
CALLER(often, write_page)
CALLER(read_zeros, read_page)
CALLER(read_disk, read_page)

SITE static void rare_site(volatile char *page)
{
    *page = 2;
}

/* At an instruction that is busy with minor faults too. */
static void take_major_fault(int fd)
{
    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    char *page = mmap(NULL, page_size(), PROT_READ, MAP_SHARED, fd, 0);

    MUST(page != MAP_FAILED);
    read_disk(page);
    munmap(page, page_size());
}

static void take_odd_faults(int fd)
{
    char *pages = fresh_pages(PAGES_AT_ONCE);

    rare_site(pages);
    for (size_t i = 1; i < PAGES_AT_ONCE / 4; i++)
        read_zeros(pages + i * page_size());
    take_major_fault(fd);
    munmap(pages, PAGES_AT_ONCE * page_size());
}

static void take_faults(size_t count)
{
    for (size_t done = 0; done < count;) {
        char *pages = fresh_pages(PAGES_AT_ONCE);

        for (size_t i = 0; i < PAGES_AT_ONCE && done < count; i++, done++)
            (i % 4 ? often : seldom)(pages + i * page_size());
        munmap(pages, PAGES_AT_ONCE * page_size());
    }
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 100000), forks = number_argument(argc, argv, 2, 0);
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);

    MUST(fd >= 0 && write(fd, "data", 4) == 4 && fsync(fd) == 0);
    prefault_code();
    for (step("ready"); !ferror(stdout); step("done")) {
        for (size_t i = 0; !forks && i < ODD_ONES; i++) {
            take_faults(count / ODD_ONES);
            take_odd_faults(fd);
        }
        for (size_t i = 0; i < forks; i++) {
            if (fork() == 0) {
                take_faults(count);
                _exit(0);
            }
            MUST(wait(NULL) > 0);
        }
    }
    return 0;
}
