/*
 * gallery [LARGE]: in each of two steps, touch() takes 100 write faults under fill_small(), LARGE (300) under
 * fill_large(), and 50 in a thread with a hostile name. scan() takes 20 read faults.
 */
#include "workload.h"

#include <pthread.h>
#include <sys/prctl.h>

SITE static void touch(volatile char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        pages[i * page] = 1;
}

SITE static void scan(const volatile char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        (void)pages[i * page];
}

SITE static void fill_small(void)
{
    touch(fresh_pages(100), 100, page_size());
}

SITE static void fill_large(size_t count)
{
    touch(fresh_pages(count), count, page_size());
}

SITE static void *worker(void *unused)
{
    prctl(PR_SET_NAME, "=1+1\033[31m\xff,\"");
    touch(fresh_pages(50), 50, page_size());
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    prefault_code();
    step("ready");
    for (int round = 0; round < 2; round++) {
        fill_small();
        fill_large(number_argument(argc, argv, 1, 300));
        scan(fresh_pages(20), 20, page_size());
        MUST(pthread_create(&thread, NULL, worker, NULL) == 0 && pthread_join(thread, NULL) == 0);
        step("filled");
    }
    return 0;
}
