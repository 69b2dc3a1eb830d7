#include "capture/hook_prices.h"

#include "base/clock.h"
#include "base/macros.h"
#include "live/page.h"

#include <sys/mman.h>

#define BATCHES 8
#define PAGES 64

/* The fastest batch is the one that nothing disturbed. */
int64_t time_own_fault(void)
{
    size_t size = PAGES * page_size();
    volatile char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int64_t fastest_ns = INT64_MAX;

    if (pages == MAP_FAILED)
        return 0;
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t began_ns = clock_ns(CLOCK_MONOTONIC);

        for (size_t offset = 0; offset < size; offset += page_size())
            pages[offset] = 1;
        int64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
        fastest_ns = MIN(fastest_ns, elapsed_ns);
        madvise((void *)pages, size, MADV_DONTNEED);
    }
    munmap((void *)pages, size);
    return fastest_ns / PAGES;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return MAX(least, MIN(value, most));
}

/* A noisy moment can spoil a difference, so each stays within the shares of a fault that machines show. */
struct hook_prices hook_prices_from(int64_t plain_ns, int64_t with_end_ns, int64_t with_both_ns)
{
    int64_t fault_ns = MAX(MIN(plain_ns, MIN(with_end_ns, with_both_ns)), 100);

    return (struct hook_prices){clamp(with_both_ns - with_end_ns, fault_ns / 32, fault_ns / 6),
                                clamp(with_end_ns - plain_ns, fault_ns / 10, fault_ns / 3)};
}
