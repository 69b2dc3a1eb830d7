/*
 * working_set FILE|anon PATTERN PAGES: at each step, makes as many accesses to its pages as it has, in a
 * pattern, and prints how many bytes it had to read from disk for them.
 */
#include "workload.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>

static size_t draw(size_t below)
{
    static uint64_t state = 1;

    MUST(below > 0);
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % below;
}

static size_t page_at(const char *pattern, size_t turn, size_t pages)
{
    if (strcmp(pattern, "loop") == 0)
        return turn;
    if (strcmp(pattern, "uniform") == 0)
        return draw(pages);
    /* Half of the accesses go to an eighth of the pages, and a quarter of them is next to never used. */
    MUST(strcmp(pattern, "skewed") == 0);
    size_t chance = draw(200);
    return draw(chance < 100 ? pages / 8 : chance < 199 ? pages / 4 * 3 : pages);
}

SITE static void use_pages(const volatile char *memory, const char *pattern, size_t pages)
{
    for (size_t turn = 0; turn < pages; turn++)
        (void)memory[page_at(pattern, turn, pages) * page_size()];
}

static long bytes_read(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_inblock * 512;
}

int main(int argc, char **argv)
{
    MUST(argc == 4);
    size_t pages = number_argument(argc, argv, 3, 0), size = pages * page_size();
    int fd = open(argv[1], O_RDONLY);
    char *memory = fd < 0 ? fresh_pages(pages) : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

    MUST(memory != MAP_FAILED && (fd >= 0 || strcmp(argv[1], "anon") == 0));
    if (strcmp(argv[2], "uniform") == 0 || strcmp(argv[2], "skewed") == 0)
        madvise(memory, size, MADV_RANDOM);
    step("ready");
    for (size_t page = 0; fd < 0 && page < pages; page++)
        memory[page * page_size()] = 1;
    for (;;) {
        long before = bytes_read();
        char byte = 0;

        use_pages(memory, argv[2], pages);
        printf("%ld\n", bytes_read() - before);
        fflush(stdout);
        if (read(STDIN_FILENO, &byte, 1) <= 0)
            return 0;
    }
}
