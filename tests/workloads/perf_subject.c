/* For perf to record: 30 faults in an inlined function, in a thread whose name ends in a number. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGES 30

static inline __attribute__((always_inline)) void mark_page(volatile char *page)
{
    *page = 1;
}

__attribute__((noinline)) static void mark_pages(char *memory, long page_size)
{
    for (long i = 0; i < PAGES; i++)
        mark_page(memory + i * page_size);
}

int main(void)
{
    long page_size = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return 1;
    prctl(PR_SET_NAME, "marker: 7");
    mark_pages(memory, page_size);
    return 0;
}
