/*
 * sliding_stacks HUGE: after a step, each of 64 threads takes one fault under left() and two under right().
 * Their short stacks differ in that return address alone. Each thread's lies 64 bytes lower, so that a page
 * ends at every depth in turn. With HUGE as 1 they are on a huge page, if one is to be had.
 */
#include "touch_pages.h"

#include <pthread.h>

enum {
    THREADS = 64,
    STACK_SIZE = 2 * 1024 * 1024
};

/* Kept off the stack, where they would differ from fault to fault. */
static char *next_page;
static size_t page;

SITE static void padded(void)
{
    volatile char frame[400];

    frame[0] = 0;
    touch_pages(next_page, 1, page);
    next_page += page;
    (void)frame[0];
}

SITE static void left(void)
{
    padded();
}

SITE static void right(void)
{
    padded();
}

SITE static void *both(void *unused)
{
    left();
    right();
    right();
    return unused;
}

int main(int argc, char **argv)
{
    char *memory = aligned_alloc(STACK_SIZE, STACK_SIZE);
    pthread_attr_t attributes;
    pthread_t thread;

    MUST(memory && pthread_attr_init(&attributes) == 0);
    madvise(memory, STACK_SIZE, number_argument(argc, argv, 1, 0) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    page = page_size();
    next_page = fresh_pages((size_t)3 * THREADS);
    prefault_code();
    step("ready");
    for (size_t i = 0; i < THREADS; i++)
        MUST(pthread_attr_setstack(&attributes, memory, STACK_SIZE - i * 64) == 0 &&
             pthread_create(&thread, &attributes, both, NULL) == 0 && pthread_join(thread, NULL) == 0);
    step("done");
    free(memory);
    return 0;
}
