/*
 * gated_thread HOW [PAGES]: a thread called "audio" brings in PAGES pages. HOW is "touch" (by faults),
 * "populate" or "lock" (without a trap), or "idle": it takes no fault at all, and the main thread names it.
 */
#include "workload.h"

#include <pthread.h>
#include <string.h>

struct job {
    const char *how;
    size_t bytes;
    char *pages;
    pthread_barrier_t turn;
};

SITE static void bring_in(const struct job *job)
{
    if (strcmp(job->how, "populate") == 0)
        MUST(madvise(job->pages, job->bytes, MADV_POPULATE_WRITE) == 0);
    if (strcmp(job->how, "lock") == 0)
        MUST(mlock(job->pages, job->bytes) == 0);
    for (size_t at = 0; strcmp(job->how, "touch") == 0 && at < job->bytes; at += page_size())
        job->pages[at] = 1;
}

static void *audio(void *argument)
{
    struct job *job = argument;

    pthread_barrier_wait(&job->turn);
    bring_in(job);
    return NULL;
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 2, 100), stack_pages = 64;
    struct job job = {
        .how = argc > 1 ? argv[1] : "idle", .bytes = count * page_size(), .pages = fresh_pages(count)};
    char *stack = memset(fresh_pages(stack_pages), 1, stack_pages * page_size());
    pthread_attr_t attributes;
    pthread_t thread;

    prefault_code();
    pthread_barrier_init(&job.turn, NULL, 2);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, stack_pages * page_size());
    MUST(pthread_create(&thread, &attributes, audio, &job) == 0);
    MUST(pthread_setname_np(thread, "audio") == 0);
    step("named");
    pthread_barrier_wait(&job.turn);
    MUST(pthread_join(thread, NULL) == 0);
    step("done");
    return 0;
}
