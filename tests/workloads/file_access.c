/* file_access FILE WAY...: uses the file in each way, in turn, and at the end prints its major faults. */
#include "workload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define SCATTERED_PAGES 48
#define BURST_PAGES 64

static int fd;
static size_t pages;

static const volatile char *map(int flags, int advice)
{
    char *memory = mmap(NULL, pages * page_size(), PROT_READ, MAP_SHARED | flags, fd, 0);

    MUST(memory != MAP_FAILED && madvise(memory, pages * page_size(), advice) == 0);
    return memory;
}

static void unmap(const volatile char *memory)
{
    munmap((void *)memory, pages * page_size());
}

/* Evenly spread, and in no order. */
static size_t scattered_page(size_t turn)
{
    return turn * 29 % SCATTERED_PAGES * (pages / SCATTERED_PAGES) + turn % 7;
}

SITE static void touch_scattered(int advice, size_t length)
{
    const volatile char *memory = map(0, advice);

    for (size_t turn = 0; turn < SCATTERED_PAGES; turn++)
        for (size_t page = 0; page < length; page++)
            (void)memory[(scattered_page(turn) + page) * page_size()];
    unmap(memory);
}

SITE static void scan(int flags)
{
    const volatile char *memory = map(flags, MADV_NORMAL);

    for (size_t page = 0; page < pages; page++)
        (void)memory[page * page_size()];
    unmap(memory);
}

static void copy(size_t first_page, size_t count)
{
    static char page[LARGEST_PAGE];

    MUST(lseek(fd, (off_t)(first_page * page_size()), SEEK_SET) >= 0);
    for (size_t i = 0; i < count; i++)
        MUST(read(fd, page, page_size()) > 0);
}

static void use(const char *way)
{
    if (strcmp(way, "scatter") == 0 || strcmp(way, "scatter-advised") == 0)
        touch_scattered(strchr(way, '-') ? MADV_RANDOM : MADV_NORMAL, 1);
    else if (strcmp(way, "bursts") == 0)
        touch_scattered(MADV_NORMAL, BURST_PAGES);
    else if (strcmp(way, "scan") == 0 || strcmp(way, "populate") == 0)
        scan(way[0] == 'p' ? MAP_POPULATE : 0);
    else if (strcmp(way, "read") == 0)
        copy(0, pages);
    else if (strcmp(way, "read-start") == 0)
        copy(0, pages / 8);
    else
        MUST(strcmp(way, "evict") == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
}

int main(int argc, char **argv)
{
    struct stat status = {0};
    struct rusage usage;

    fd = argc > 1 ? open(argv[1], O_RDONLY) : -1;
    MUST(fd >= 0 && fstat(fd, &status) == 0);
    pages = status.st_size / page_size();
    for (int i = 2; i < argc; i++)
        use(argv[i]);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_majflt);
    return 0;
}
