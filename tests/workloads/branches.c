/* branches [STACKS]: after a step, takes one write fault under each of STACKS (1,000) distinct stacks. */
#include "workload.h"

#define LEVELS 6

typedef void branch(volatile char *page, size_t path, int levels);
static branch *const branches[8];

#define BRANCH(name) \
    SITE static void name(volatile char *page, size_t path, int levels) \
    { \
        if (levels) \
            branches[path % 8](page, path / 8, levels - 1); \
        else \
            *page = 1; \
    }

/* clang-format off */
BRANCH(ash) BRANCH(beech) BRANCH(cedar) BRANCH(elm) BRANCH(fir) BRANCH(larch) BRANCH(oak) BRANCH(pine)

static branch *const branches[8] = {ash, beech, cedar, elm, fir, larch, oak, pine};
/* clang-format on */

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 1000);
    char *page = fresh_pages(1);

    prefault_code();
    step("ready");
    for (size_t path = 0; path < count; path++) {
        ash(page, path, LEVELS);
        madvise(page, page_size(), MADV_DONTNEED);
        /* Every stack is new to the daemon, which needs time to unwind them. */
        if (path % 100 == 99)
            usleep(5000);
    }
    step("done");
    return 0;
}
