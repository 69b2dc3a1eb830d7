/* memset_callers: after a step, two functions clear 1,000 and 3,000 fresh pages with libc's memset. */
#include "workload.h"

#include <string.h>

SITE static void clear_small(char *pages, size_t size)
{
    memset(pages, 1, size);
}

SITE static void clear_large(char *pages, size_t size)
{
    memset(pages, 2, size);
}

int main(void)
{
    prefault_code();
    step("ready");
    clear_small(fresh_pages(1000), 1000 * page_size());
    clear_large(fresh_pages(3000), 3000 * page_size());
    step("done");
    return 0;
}
