/* many_sites: after a step, one read fault at each of 60,000 instructions, and 6,000 in touch_pages(). */
#include "touch_pages.h"

enum {
    SITES = 60000,
    HOT = 3000
};

#ifdef __aarch64__
#define READ_AND_ADVANCE "ldrb wzr, [%0]\nadd %0, %0, %1\n"
#else
#define READ_AND_ADVANCE "cmpb $0, (%0)\nadd %1, %0\n"
#endif

SITE static void read_from_many_sites(const char *pages, size_t page)
{
    __asm__ volatile(".rept %c2\n" READ_AND_ADVANCE ".endr" : "+r"(pages) : "r"(page), "i"(SITES) : "cc");
}

int main(void)
{
    prefault_code();
    step("ready");
    touch_pages(fresh_pages(HOT), HOT, page_size());
    read_from_many_sites(fresh_pages(SITES), page_size());
    touch_pages(fresh_pages(HOT), HOT, page_size());
    step("done");
    return 0;
}
