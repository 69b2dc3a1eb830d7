/* Writes to 100 fresh pages from a function with two levels of inlining. Tests look for the marked lines. */
#include "../../workloads/workload.h"

#ifndef FILL
#define FILL fill_pages
#endif
#define PAGES 100

static inline __attribute__((always_inline)) void poke(volatile char *byte)
{
    *byte = 1; /* line: poke */
}

static inline __attribute__((always_inline)) void poke_page(char *pages, size_t page)
{
    poke(pages + page * 4096); /* line: poke_page */
}

void FILL(char *pages, size_t count);

SITE void FILL(char *pages, size_t count)
{
    for (size_t page = 0; page < count; page++)
        poke_page(pages, page); /* line: fill */
}

static SITE void start_filling(void)
{
    FILL(fresh_pages(PAGES), PAGES); /* line: start_filling */
}

int main(void)
{
    step("ready");
    start_filling();
    step("filled");
    return 0;
}
