/*
 * Allocates, fills and frees buffers, round after round: explain_churn HOW KIB BUFFERS ROUNDS.
 * HOW is malloc, reverse (frees the last first), thread, trim (calls malloc_trim), or mmap (no allocator).
 */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define MOST_BUFFERS 64

struct plan {
    const char *how;
    size_t size, buffers, rounds;
};

static __attribute__((noinline)) char *fill_buffer(const struct plan *plan)
{
    char *buffer = strcmp(plan->how, "mmap") == 0
                       ? mmap(NULL, plan->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : malloc(plan->size);

    if (!buffer || buffer == MAP_FAILED)
        exit(1);
    for (size_t at = 0; at < plan->size; at += 4096)
        ((volatile char *)buffer)[at] = 1;
    return buffer;
}

static __attribute__((noinline)) void drop_buffer(const struct plan *plan, char *buffer)
{
    if (strcmp(plan->how, "mmap") == 0)
        munmap(buffer, plan->size);
    else
        free(buffer);
    if (strcmp(plan->how, "trim") == 0)
        malloc_trim(0);
    __asm__ volatile(""); /* No tail call: this frame belongs in the releasing stack. */
}

static void *churn(void *argument)
{
    const struct plan *plan = argument;
    char *buffers[MOST_BUFFERS];
    size_t count = plan->buffers;

    for (size_t round = 0; round < plan->rounds; round++) {
        for (size_t i = 0; i < count; i++)
            buffers[i] = fill_buffer(plan);
        for (size_t i = 0; i < count; i++)
            drop_buffer(plan, buffers[strcmp(plan->how, "reverse") == 0 ? count - 1 - i : i]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 5)
        return 2;

    struct plan plan = {argv[1], strtoul(argv[2], NULL, 10) << 10, strtoul(argv[3], NULL, 10),
                        strtoul(argv[4], NULL, 10)};
    if (plan.buffers > MOST_BUFFERS || prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return 2;
    if (strcmp(plan.how, "thread") != 0)
        return churn(&plan) != NULL;
    return pthread_create(&thread, NULL, churn, &plan) || pthread_join(thread, NULL);
}
