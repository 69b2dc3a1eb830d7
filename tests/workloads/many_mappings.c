/*
 * many_mappings COUNT: after a step, makes COUNT mappings and takes a fault in each. After another step it
 * replaces them all, in a scattered order, and takes a fault in each again. `many_mappings COUNT restless`
 * goes on replacing one more all the while. `many_mappings COUNT code` only makes them, as a JIT does:
 * executable, and such that the kernel joins them.
 */
#include "causes.h"

#include <pthread.h>
#include <string.h>

#define STRIDE 7919 /* a prime */

WRITER(write_new_mapping)
WRITER(write_replaced_mapping)

/* Neighbours differ in a flag, which keeps the kernel from joining them. */
static char *map_at(char *page)
{
    int flags = ANONYMOUS | MAP_FIXED | ((size_t)page / PAGE % 2 ? MAP_STACK | MAP_NORESERVE : 0);

    MUST(mmap(page, PAGE, READ_WRITE, flags, -1, 0) == page);
    return page;
}

static void *keep_replacing(void *page)
{
    for (;;) {
        map_at(page);
        usleep(100);
    }
    return NULL;
}

static int make_code(size_t count)
{
    for (size_t i = 0; i < count; i++)
        write_new_mapping(map_pages(1, READ_WRITE | PROT_EXEC, ANONYMOUS, -1), 1);
    step("mapped");
    return 0;
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 1);
    char *area = map_pages(count + 1, PROT_NONE, ANONYMOUS, -1);
    pthread_t thread;

    prefault_code();
    step("ready");
    if (argc > 2 && strcmp(argv[2], "code") == 0)
        return make_code(count);
    for (size_t i = 0; i < count; i++)
        write_new_mapping(map_at(area + i * PAGE), 1);
    MUST(argc < 3 || pthread_create(&thread, NULL, keep_replacing, area + count * PAGE) == 0);
    step("mapped");
    for (size_t i = 0; i < count; i++)
        write_replaced_mapping(map_at(area + i * STRIDE % count * PAGE), 1);
    step("replaced");
    return 0;
}
