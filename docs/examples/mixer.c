/*
 * The program of the guide to gates: its thread "audio" must never fault. Given an argument, it has a
 * regression: the thread maps a new buffer for each block of samples.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    BLOCK_BYTES = 65536,
    BLOCKS = 100
};

static short *new_block(void)
{
    void *block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (block == MAP_FAILED)
        abort();
    return block;
}

static void *mix(void *reused)
{
    pthread_setname_np(pthread_self(), "audio");
    for (int number = 0; number < BLOCKS; number++) {
        volatile short *samples = reused ? reused : new_block();

        for (size_t i = 0; i < BLOCK_BYTES / sizeof(*samples); i++)
            samples[i] = (short)(i * number);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t audio;

    /* The kernel now brings in every page as soon as it is mapped. */
    if (mlockall(MCL_CURRENT | MCL_FUTURE) < 0) {
        perror(argv[0]);
        return 1;
    }
    if (pthread_create(&audio, NULL, mix, argc > 1 ? NULL : new_block()) != 0)
        return 1;
    return pthread_join(audio, NULL);
}
