/* causes_waits [SCENARIO COUNT]...: faults that wait. Some scenarios need a machine that is set up for them.
 */
#include "causes.h"
#include "one_cpu.h"

#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#define HANDLER_DELAY_US 5000
#define LOCKED_PAGES 8192
#define CPU_TIME_LIMIT (60 * CLOCKS_PER_SEC)

WRITER(prepare)

struct handler {
    int fd;
    useconds_t delay;
    size_t count;
};

static int open_handler(const char *pages, size_t count, unsigned mode)
{
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

    MUST(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    MUST(ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){{(size_t)pages, count * PAGE}, mode, 0}) == 0);
    return fd;
}

static void *serve_pages(void *argument)
{
    static _Alignas(LARGEST_PAGE) char contents[LARGEST_PAGE];
    const struct handler *handler = argument;
    struct uffd_msg message;

    contents[0] = 1;
    for (size_t i = 0; i < handler->count; i++) {
        MUST(read(handler->fd, &message, sizeof(message)) == sizeof(message));
        if (handler->delay)
            usleep(handler->delay);
        struct uffdio_copy copy = {message.arg.pagefault.address & ~(PAGE - 1), (size_t)contents, PAGE, 0, 0};
        MUST(ioctl(handler->fd, UFFDIO_COPY, &copy) == 0);
    }
    return NULL;
}

static void read_through_handler(void (*reader)(const volatile char *, size_t), char *pages,
                                 struct handler handler)
{
    pthread_t thread;

    handler.fd = open_handler(pages, handler.count, UFFDIO_REGISTER_MODE_MISSING);
    MUST(pthread_create(&thread, NULL, serve_pages, &handler) == 0);
    reader(pages, handler.count);
    pthread_join(thread, NULL);
    close(handler.fd);
}

READER(read_from_slow_handler)
READER(read_from_quick_handler)
READER(read_shared_from_handler)

static void slow_handler(size_t count)
{
    read_through_handler(read_from_slow_handler, fresh_pages(count),
                         (struct handler){.delay = HANDLER_DELAY_US, .count = count});
}

static void quick_handler(size_t count)
{
    read_through_handler(read_from_quick_handler, fresh_pages(count), (struct handler){.count = count});
    read_through_handler(read_shared_from_handler,
                         map_pages(count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1),
                         (struct handler){.count = count});
}

WRITER(write_protected_page)

static void *lift_protection(void *argument)
{
    const struct handler *handler = argument;
    struct uffd_msg message;

    for (size_t i = 0; i < handler->count; i++) {
        MUST(read(handler->fd, &message, sizeof(message)) == sizeof(message));
        usleep(handler->delay);
        struct uffdio_writeprotect lift = {{message.arg.pagefault.address & ~(PAGE - 1), PAGE}, 0};
        MUST(ioctl(handler->fd, UFFDIO_WRITEPROTECT, &lift) == 0);
    }
    return NULL;
}

static void protecting_handler(size_t count)
{
    char *pages = fresh_pages(count);
    struct handler handler = {open_handler(pages, count, UFFDIO_REGISTER_MODE_WP), HANDLER_DELAY_US, count};
    struct uffdio_writeprotect protect = {{(size_t)pages, count * PAGE}, UFFDIO_WRITEPROTECT_MODE_WP};
    pthread_t thread;

    prepare(pages, count);
    MUST(ioctl(handler.fd, UFFDIO_WRITEPROTECT, &protect) == 0);
    MUST(pthread_create(&thread, NULL, lift_protection, &handler) == 0);
    write_protected_page(pages, count);
    pthread_join(thread, NULL);
    close(handler.fd);
}

READER(read_from_disk)

static void disk(size_t count)
{
    read_from_disk(map_cold_file("cold", count), count);
}

struct rival {
    char *pages;
    atomic_bool stop;
};

static void *change_protection(void *argument)
{
    struct rival *rival = argument;

    for (int round = 0; !rival->stop; round++)
        MUST(mprotect(rival->pages, LOCKED_PAGES * PAGE, READ_WRITE | (round % 2 ? 0 : PROT_EXEC)) == 0);
    return NULL;
}

WRITER(write_behind_lock)

/* Goes on until COUNT faults have slept. */
static void mapping_lock(size_t count)
{
    struct rival rival = {fresh_pages(LOCKED_PAGES), false};
    clock_t deadline = clock() + CPU_TIME_LIMIT;
    pthread_t thread;

    MUST(madvise(rival.pages, LOCKED_PAGES * PAGE, MADV_POPULATE_WRITE) == 0);
    MUST(pthread_create(&thread, NULL, change_protection, &rival) == 0);
    while (count && clock() < deadline) {
        MUST(madvise(rival.pages, PAGE, MADV_DONTNEED) == 0);
        usleep(100);
        long sleeps = thread_usage().ru_nvcsw;
        write_behind_lock(rival.pages, 1);
        count -= thread_usage().ru_nvcsw != sleeps;
    }
    rival.stop = true;
    pthread_join(thread, NULL);
    MUST(munmap(rival.pages, LOCKED_PAGES * PAGE) == 0); /* A later scenario has a memory limit. */
}

static void *keep_waking(void *argument)
{
    struct rival *rival = argument;

    while (!rival->stop)
        usleep(50);
    return NULL;
}

WRITER(write_beside_rival)

/* Even a kernel that does not preempt gives way while it clears a huge page. */
static void busy_cpu(size_t count)
{
    struct rival rival = {map_huge_pages(1), false};
    pthread_t thread;

    stay_on(sched_getcpu());
    MUST(pthread_create(&thread, NULL, keep_waking, &rival) == 0);
    /* With lazy preemption, an ordinary rival mostly waits for the fault to end. A cgroup may forbid this. */
    (void)pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){1});
    while (count > 0) {
        long preemptions = thread_usage().ru_nivcsw;

        write_beside_rival(rival.pages, 1);
        count -= thread_usage().ru_nivcsw != preemptions;
        MUST(madvise(rival.pages, HUGE_PAGE, MADV_DONTNEED) == 0);
    }
    rival.stop = true;
    pthread_join(thread, NULL);
}

READER(read_from_swap)
READER(read_shared_from_swap)
WRITER(write_beside_swap)

/* Needs swap. */
static void swap(size_t count)
{
    char *pages = fresh_pages(count), *shared = map_pages(count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);

    stay_on(sched_getcpu()); /* Paging out misses the new pages that another CPU still holds back. */
    prepare(pages, count);
    prepare(shared, count);
    MUST(madvise(pages, count * PAGE, MADV_PAGEOUT) == 0 && madvise(shared, count * PAGE, MADV_PAGEOUT) == 0);
    step("paged out");
    read_from_swap(pages, count);
    read_shared_from_swap(shared, count);
    write_beside_swap(fresh_pages(count), count);
}

READER(read_swapped_in_thread)
READER(read_swapped_in_child)
READER(read_swapped_in_parent)
READER(read_brought_back)

static void *read_in_thread(void *argument)
{
    const struct iovec *pages = argument;

    read_swapped_in_thread(pages->iov_base, pages->iov_len / PAGE);
    return NULL;
}

/* Needs swap. Shared memory is read back while the swap cache still has it, or reads ahead. */
static void swap_cache(size_t count)
{
    size_t size = count * PAGE;
    char *shared = map_pages(3 * count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    pthread_t thread;

    stay_on(sched_getcpu()); /* as in swap() */
    prepare(shared, 3 * count);
    MUST(madvise(shared, 3 * size, MADV_PAGEOUT) == 0);
    MUST(pthread_create(&thread, NULL, read_in_thread, &(struct iovec){shared, size}) == 0);
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0) {
        read_swapped_in_child(shared + size, count);
        _exit(0);
    }
    wait_for_success(child);
    read_swapped_in_parent(shared + 2 * size, count);
    read_brought_back(shared + size, count);
}

READER(read_at_limit)

/* Needs a memory limit below COUNT pages. */
static void memory_limit(size_t count)
{
    int fd = make_file("too-large", count);

    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    char *pages = map_pages(count, PROT_READ, MAP_SHARED, fd);
    for (int pass = 0; pass < 2; pass++)
        read_at_limit(pages, count);
}

WRITER(write_faster_than_disk)

/* Needs a vm.dirty_bytes below COUNT pages. */
static void dirty(size_t count)
{
    int fd = open("dirty", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    MUST(ftruncate(fd, (off_t)(count * PAGE)) == 0);
    write_faster_than_disk(map_pages(count, READ_WRITE, MAP_SHARED, fd), count);
}

WRITER(write_huge_in_fragments)

/* At its step, someone must take the free huge pages of NUMA node 1. */
static void fragments(size_t count)
{
    unsigned long node = 1UL << 1;
    size_t pages = 32 * HUGE_PAGE / PAGE;

    MUST(syscall(SYS_set_mempolicy, MPOL_PREFERRED, &node, 8) == 0);
    char *small = fresh_pages(pages), *large = map_huge_pages(count);
    MUST(madvise(small, pages * PAGE, MADV_POPULATE_WRITE) == 0);
    step("holding memory");
    for (size_t i = 0; i < pages; i += 32)
        MUST(madvise(small + i * PAGE, 24 * PAGE, MADV_DONTNEED) == 0);
    for (size_t i = 0; i < count; i++)
        write_huge_in_fragments(large + i * HUGE_PAGE, 1);
    MUST(munmap(small, pages * PAGE) == 0 && munmap(large, count * HUGE_PAGE) == 0);
    MUST(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0) == 0);
}

WRITER(write_pool_page)

/* Needs COUNT pages in the hugetlb pool. */
static void pool(size_t count)
{
    char *pages = map_pages(count * HUGE_PAGE / PAGE, READ_WRITE, ANONYMOUS | MAP_HUGETLB, -1);

    for (size_t i = 0; i < count; i++)
        write_pool_page(pages + i * HUGE_PAGE, 1);
    MUST(munmap(pages, count * HUGE_PAGE) == 0);
}

WRITER(write_scanned_pages)

/* Needs NUMA balancing, and goes on until that has made COUNT pages fault again. */
static void numa(size_t count)
{
    char *pages = fresh_pages(count);
    clock_t deadline = clock() + CPU_TIME_LIMIT;

    /* The kernel does not scan a lone thread's pages on its own node. */
    stay_on(0);
    prepare(pages, count);
    stay_on(1);
    for (long taken = 0; taken < (long)count && clock() < deadline;) {
        long before = thread_usage().ru_minflt;

        for (int round = 0; round < 1000; round++)
            write_scanned_pages(pages, count);
        taken += thread_usage().ru_minflt - before;
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"slow-handler", slow_handler},
        {"quick-handler", quick_handler},
        {"protecting-handler", protecting_handler},
        {"disk", disk},
        {"lock", mapping_lock},
        {"cpu", busy_cpu},
        {"swap", swap},
        {"swap-cache", swap_cache},
        {"limit", memory_limit},
        {"dirty", dirty},
        {"fragments", fragments},
        {"numa", numa},
        {"pool", pool},
        {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
