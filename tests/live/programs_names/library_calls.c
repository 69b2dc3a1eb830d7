/* Faults deep inside the C library, in the main thread, another thread and a signal handler. */
#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* newer than musl's headers */
#endif

#include "../../workloads/workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define PAGES 100

static SITE void read_zeros(void)
{
    MUST(read(open("/dev/zero", O_RDONLY), fresh_pages(PAGES), PAGES * page_size()) > 0);
}

static SITE void print_blanks(void)
{
    MUST(snprintf(fresh_pages(PAGES), PAGES * page_size(), "%*s", (int)(PAGES * page_size() - 1), "") > 0);
}

static SITE void handle_signal(int number)
{
    memset(fresh_pages(PAGES), number, PAGES * page_size());
}

static SITE void *work(void *result)
{
    read_zeros();
    print_blanks();
    MUST(raise(SIGUSR1) == 0);
    return result;
}

int main(void)
{
    pthread_t thread;

    MUST(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_signal}, NULL) == 0);
    MUST(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return work(NULL) != NULL;
}
