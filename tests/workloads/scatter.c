/* scatter [PAGES [ROUNDS]]: after each step, takes PAGES write faults in touch_pages(), on every other page.
 */
#include "touch_pages.h"

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 100), rounds = number_argument(argc, argv, 2, 1);

    prefault_code();
    step("ready");
    for (size_t round = 1; round <= rounds; round++) {
        char *pages = fresh_pages(2 * count);

        touch_pages(pages, count, 2 * page_size());
        munmap(pages, 2 * count * page_size());
        step("touched %zu", round * count);
    }
    return 0;
}
