/* short_threads COUNT: a thread for each request. Each takes four faults in handle_request(), and exits. */
#include "workload.h"

#include <pthread.h>

enum {
    PAGES = 4
};

SITE static void *handle_request(void *pages)
{
    size_t page = page_size();

    for (size_t i = 0; i < PAGES; i++)
        ((volatile char *)pages)[i * page] = 1;
    madvise(pages, PAGES * page, MADV_DONTNEED);
    return NULL;
}

int main(int argc, char **argv)
{
    char *pages = fresh_pages(PAGES);

    prefault_code();
    step("ready");
    for (size_t left = number_argument(argc, argv, 1, 1); left; left--) {
        pthread_t thread;

        MUST(pthread_create(&thread, NULL, handle_request, pages) == 0 && pthread_join(thread, NULL) == 0);
    }
    step("done");
    return 0;
}
