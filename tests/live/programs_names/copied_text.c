/* Replaces its code with an anonymous copy, as programs do to put it on huge pages, and writes to 100 pages.
 */
#include "../../workloads/workload.h"

#include <string.h>

extern char etext[];
extern char first_code[] __asm__("_init");

static SITE void fill_from_copy(volatile char *pages)
{
    for (size_t page = 0; page < 100; page++)
        pages[page * 4096] = 1;
}

int main(void)
{
    char *text = first_code - (size_t)first_code % page_size();
    size_t count = ((size_t)(etext - text) + page_size() - 1) / page_size(), size = count * page_size();
    char *copy = memcpy(fresh_pages(count), text, size);

    MUST(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    MUST(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
    step("ready");
    fill_from_copy(fresh_pages(100));
    step("filled");
    return 0;
}
