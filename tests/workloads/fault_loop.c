/*
 * fault_loop FRAMES COUNT [WIDE]: after each step, takes COUNT write faults under a stack of FRAMES frames,
 * and prints the CPU nanoseconds of one. Its own frames are 64 bytes each, or 304 if WIDE is 1. It ends when
 * nobody reads its output.
 */
#include "touch_pages.h"

/* Besides descend(): touch_pages, fault, main, libc's two and _start. */
enum {
    OTHER_FRAMES = 6,
    PAGES_AT_ONCE = 2000
};

SITE static void fault(size_t count)
{
    while (count > 0) {
        size_t batch = count < PAGES_AT_ONCE ? count : PAGES_AT_ONCE;
        char *pages = fresh_pages(batch);

        touch_pages(pages, batch, page_size());
        munmap(pages, batch * page_size());
        count -= batch;
    }
}

/* Frames of a fixed size: alloca would give them a frame pointer. */
#define DEFINE_DESCEND(name, bytes) \
    SITE static void name(size_t depth, size_t count) \
    { \
        volatile char frame[bytes]; \
\
        frame[0] = 0; \
        if (depth > 1) \
            name(depth - 1, count); \
        else \
            fault(count); \
        (void)frame[0]; \
    }
DEFINE_DESCEND(descend, 40)
DEFINE_DESCEND(descend_wide, 280)

int main(int argc, char **argv)
{
    size_t frames = number_argument(argc, argv, 1, 12), count = number_argument(argc, argv, 2, 100000);
    size_t wide = number_argument(argc, argv, 3, 0);

    MUST(frames > OTHER_FRAMES);
    prefault_code();
    step("ready");
    while (!ferror(stdout)) {
        double start = thread_cpu_ns();

        (wide ? descend_wide : descend)(frames - OTHER_FRAMES, count);
        step("%.2f", (thread_cpu_ns() - start) / (double)count);
    }
    return 0;
}
