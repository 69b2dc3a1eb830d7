/* short_run a|b PAGES ROUNDS: reaches memset through caller_a or caller_b, on memory from mmap, never malloc.
 */
#include "workload.h"

#include <string.h>

static void *(*volatile fill)(void *, int, size_t) = memset;

SITE static void caller_a(char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        fill(pages + i * page, 'a', 64);
}

SITE static void caller_b(char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        fill(pages + i * page, 'b', 64);
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 2, 1);

    MUST(argc > 1);
    prefault_code();
    for (size_t left = number_argument(argc, argv, 3, 1); left; left--) {
        char *pages = fresh_pages(count);

        (*argv[1] == 'a' ? caller_a : caller_b)(pages, count, page_size());
        munmap(pages, count * page_size());
    }
    return 0;
}
