/* touch [PAGES [ROUNDS]]: after each step, takes PAGES write faults in touch_pages(). */
#include "workload.h"

SITE static void touch_pages(volatile char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        pages[i * page] = 1;
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 100), rounds = number_argument(argc, argv, 2, 1);

    prefault_code();
    step("ready");
    for (size_t round = 1; round <= rounds; round++) {
        char *pages = fresh_pages(count);

        touch_pages(pages, count, page_size());
        munmap(pages, count * page_size());
        step("touched %zu", round * count);
    }
    return 0;
}
