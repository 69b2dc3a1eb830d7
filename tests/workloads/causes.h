/* What the causes workloads share: named functions that touch pages, mappings, and a table of scenarios. */
#pragma once

#include "workload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#ifdef __x86_64__
#define PAGE ((size_t)4096)
#else
#define PAGE machine_page
static size_t
    machine_page; /* A call for it would give the functions below a frame, and faults on the stack. */

__attribute__((constructor)) static void learn_page_size(void)
{
    machine_page = page_size();
}
#endif

#define HUGE_PAGE (PAGE * (PAGE / sizeof(void *)))
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Each defines a function that touches `count` pages, and whose name a test can ask for. */
#define READER(name) \
    SITE static void name(const volatile char *pages, size_t count) \
    { \
        for (size_t i = 0; i < count; i++) \
            (void)pages[i * PAGE]; \
    }
#define WRITER(name) \
    SITE static void name(volatile char *pages, size_t count) \
    { \
        for (size_t i = 0; i < count; i++) \
            pages[i * PAGE] = 1; \
    }

static inline char *map_pages(size_t count, int protection, int flags, int fd)
{
    char *pages = mmap(NULL, count * PAGE, protection, flags, fd, 0);

    MUST(pages != MAP_FAILED);
    madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
    return pages;
}

static inline char *map_huge_pages(size_t count)
{
    char *pages = mmap(NULL, (count + 1) * HUGE_PAGE, READ_WRITE, ANONYMOUS, -1, 0);

    MUST(pages != MAP_FAILED);
    pages += -(size_t)pages % HUGE_PAGE;
    MUST(madvise(pages, count * HUGE_PAGE, MADV_HUGEPAGE) == 0);
    return pages;
}

/* A file in the current folder, on disk and in the page cache, in pieces of one page. */
static inline int make_file(const char *name, size_t count)
{
    static const char page[LARGEST_PAGE] = {1};
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    MUST(fd >= 0);
    for (size_t i = 0; i < count; i++)
        MUST(write(fd, page, PAGE) == (ssize_t)PAGE);
    MUST(fdatasync(fd) == 0);
    return fd;
}

/* A file that is only on disk, mapped so that each fault reads one page. */
static inline char *map_cold_file(const char *name, size_t count)
{
    int fd = make_file(name, count);
    char *pages = map_pages(count, PROT_READ, MAP_SHARED, fd);

    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    MUST(madvise(pages, count * PAGE, MADV_RANDOM) == 0);
    close(fd);
    return pages;
}

static inline struct rusage thread_usage(void)
{
    struct rusage usage;

    MUST(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage;
}

static inline void wait_for_success(pid_t child)
{
    int status = -1;

    MUST(waitpid(child, &status, 0) == child && status == 0);
}

struct scenario {
    const char *name;
    void (*run)(size_t count);
};

/* PROGRAM [NAME COUNT]...: after a first step, runs each scenario and then takes a step. */
static inline int run_scenarios(int argc, char **argv, const struct scenario *scenarios)
{
    prefault_code();
    step("ready");
    for (int i = 1; i < argc; i += 2) {
        const struct scenario *scenario = scenarios;

        while (scenario->name && strcmp(scenario->name, argv[i]) != 0)
            scenario++;
        MUST(scenario->name != NULL);
        scenario->run(number_argument(argc, argv, i + 1, 1));
        step("%s", scenario->name);
    }
    return 0;
}
