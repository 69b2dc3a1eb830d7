/*
 * kinds [UNIT]: two threads take a known number of each kind of fault, each kind in its own function.
 * Thread "alpha" takes 1, 2, 3, 4, 5 and 6 times UNIT of them, in the order below; "beta" twice as many.
 */
#include "touch_pages.h"

#include <fcntl.h>
#include <pthread.h>

struct worker {
    const char *name;
    size_t unit;
    pthread_barrier_t *barrier;
    pthread_mutex_t *code_lock;
};

/* Alone on its page, so that dropping the page disturbs nothing else. */
void run_dropped_code(void);
#define TEXT_OF(number) #number
#define ALIGN_TO(number) ".balign " TEXT_OF(number) "\n"
__asm__(".pushsection .text\n" ALIGN_TO(LARGEST_PAGE) ".type run_dropped_code, %function\nrun_dropped_code:\n"
                                                      ".cfi_startproc\nret\n.cfi_endproc\n.size "
                                                      "run_dropped_code, . - run_dropped_code\n" ALIGN_TO(
                                                          LARGEST_PAGE) ".popsection");

SITE static void read_pages(const volatile char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        (void)pages[i * page];
}

SITE static void overwrite_zero_pages(volatile char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        pages[i * page] = 2;
}

static void take_user_faults(const struct worker *worker, size_t unit)
{
    char *zeros = fresh_pages(3 * unit);

    read_pages(fresh_pages(unit), unit, page_size());
    touch_pages(fresh_pages(2 * unit), 2 * unit, page_size());
    MUST(madvise(zeros, 3 * unit * page_size(), MADV_POPULATE_READ) == 0);
    overwrite_zero_pages(zeros, 3 * unit, page_size());

    pthread_mutex_lock(worker->code_lock);
    for (size_t i = 0; i < 4 * unit; i++) {
        MUST(madvise((void *)run_dropped_code, page_size(), MADV_DONTNEED) == 0);
        run_dropped_code();
    }
    pthread_mutex_unlock(worker->code_lock);
}

/* write() may first try each page with faults disabled: those attempts are not faults of the process. */
static void take_kernel_faults(size_t unit)
{
    int zero = open("/dev/zero", O_RDONLY), file = memfd_create("sink", 0);
    size_t in = 5 * unit * page_size(), out = 6 * unit * page_size();

    MUST(read(zero, fresh_pages(5 * unit), in) == (ssize_t)in);
    MUST(write(file, fresh_pages(6 * unit), out) == (ssize_t)out);
    close(zero);
    close(file);
}

static void *work(void *argument)
{
    const struct worker *worker = argument;

    pthread_setname_np(pthread_self(), worker->name);
    /* The first round, before anyone watches, takes the faults on the thread's stack and on libc. */
    for (int round = 0; round < 2; round++) {
        take_user_faults(worker, round ? worker->unit : 1);
        take_kernel_faults(round ? worker->unit : 1);
        pthread_barrier_wait(worker->barrier);
        pthread_barrier_wait(worker->barrier);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t unit = number_argument(argc, argv, 1, 10);
    pthread_mutex_t code_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_barrier_t barrier;
    struct worker workers[] = {{"alpha", unit, &barrier, &code_lock},
                               {"beta", 2 * unit, &barrier, &code_lock}};
    pthread_t threads[2];

    prefault_code();
    pthread_barrier_init(&barrier, NULL, 3);
    for (int i = 0; i < 2; i++)
        MUST(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    for (int round = 0; round < 2; round++) {
        pthread_barrier_wait(&barrier);
        step("%s", round ? "done" : "ready");
        pthread_barrier_wait(&barrier);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
