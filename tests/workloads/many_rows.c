/* many_rows [PROCESSES]: after a step, PROCESSES (100) children in turn fault once at each of 10,000
 * instructions. */
#include "workload.h"

#include <sys/wait.h>

#define PAGES 100

#ifdef __aarch64__
#define READ_AND_ADVANCE "ldrb wzr, [%0]\nadd %0, %0, %1\n"
#else
#define READ_AND_ADVANCE "cmpb $0, (%0)\nadd %1, %0\n"
#endif

#define TEN_TIMES(code) code code code code code code code code code code
#define READ_AND_DROP \
    next = pages; \
    __asm__ volatile(".rept %c2\n" READ_AND_ADVANCE ".endr" : "+r"(next) : "r"(page), "i"(PAGES) : "cc"); \
    madvise(pages, PAGES *page, MADV_DONTNEED);

SITE static void read_from_many_sites(char *pages, size_t page)
{
    const char *next;

    TEN_TIMES(TEN_TIMES(READ_AND_DROP))
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 100);
    char *pages = fresh_pages(PAGES);

    step("ready");
    for (size_t i = 0; i < count; i++) {
        if (fork() == 0) {
            read_from_many_sites(pages, page_size());
            _exit(0);
        }
        wait(NULL);
        /* The daemon needs time to unwind each new site. */
        usleep(i ? 10000 : 1000000);
    }
    step("done");
    return 0;
}
