/* What workloads share: steps that a test controls, and pages that fault exactly once. */
#pragma once

#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own name, body and frame, so that a test can count its faults. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

/* For what must fill or start a page before the machine is known. */
#ifdef __x86_64__
#define LARGEST_PAGE 4096
#else
#define LARGEST_PAGE 65536
#endif

#define MUST(condition) must(condition, #condition)

static inline void must(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        _exit(99);
    }
}

/* Prints one line and waits for the test to send a byte. With standard input at its end, it never waits. */
__attribute__((format(printf, 1, 2))) static inline void step(const char *format, ...)
{
    va_list arguments;
    char byte;

    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        continue;
}

static inline size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* Untouched anonymous memory that never gets huge pages. */
static inline char *fresh_pages(size_t count)
{
    char *pages = mmap(NULL, count * page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    MUST(pages != MAP_FAILED);
    madvise(pages, count * page_size(), MADV_NOHUGEPAGE);
    return pages;
}

static inline double thread_cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline size_t number_argument(int argc, char **argv, int index, size_t fallback)
{
    return index < argc ? strtoul(argv[index], NULL, 0) : fallback;
}

static inline int prefault_object(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size, (void)data;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        size_t start = object->dlpi_addr + segment->p_vaddr, skew = start % page_size();

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            madvise((void *)(start - skew), segment->p_memsz + skew, MADV_POPULATE_READ);
    }
    return 0;
}

/* Maps the code of the program and its libraries: otherwise any instruction may take a fault of its own. */
static inline void prefault_code(void)
{
    dl_iterate_phdr(prefault_object, NULL);
}
