/*
 * fault_loop FRAMES COUNT [WIDE]: after each step, takes COUNT write faults under a stack of FRAMES frames,
 * and prints the CPU nanoseconds of one. Its own frames are 64 bytes each, or 304 if WIDE is 1. With 0 frames
 * it calls getppid() instead. It ends when nobody reads its output.
 */
#include "touch_pages.h"

#include <time.h>

/* Besides descend(): touch_pages, fault, main, libc's two and _start. */
enum {
    OTHER_FRAMES = 6,
    PAGES_AT_ONCE = 2000
};

static double thread_cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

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

    MUST(frames == 0 || frames > OTHER_FRAMES);
    prefault_code();
    step("ready");
    while (!ferror(stdout)) {
        double start = thread_cpu_ns();

        for (size_t i = 0; frames == 0 && i < count; i++)
            getppid();
        if (frames > 0)
            (wide ? descend_wide : descend)(frames - OTHER_FRAMES, count);
        step("%.2f", (thread_cpu_ns() - start) / (double)count);
    }
    return 0;
}
