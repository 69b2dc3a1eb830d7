/* file_access FILE WAY...: uses the file in each way, in turn, and at the end prints its major faults. */
#include "workload.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SCATTERED_PAGES 48
#define BURST_PAGES 64

static int fd;
static size_t pages;

static const volatile char *map(int flags, int advice)
{
    char *memory = mmap(NULL, pages * page_size(), PROT_READ, MAP_SHARED | flags, fd, 0);

    MUST(memory != MAP_FAILED && madvise(memory, pages * page_size(), advice) == 0);
    return memory;
}

static void unmap(const volatile char *memory)
{
    munmap((void *)memory, pages * page_size());
}

/* Evenly spread, and in no order. */
static size_t scattered_page(size_t turn)
{
    return turn * 29 % SCATTERED_PAGES * (pages / SCATTERED_PAGES) + turn % 7;
}

SITE static void touch_scattered(int advice, size_t length)
{
    const volatile char *memory = map(0, advice);

    for (size_t turn = 0; turn < SCATTERED_PAGES; turn++)
        for (size_t page = 0; page < length; page++)
            (void)memory[(scattered_page(turn) + page) * page_size()];
    unmap(memory);
}

SITE static void scan(int flags)
{
    const volatile char *memory = map(flags, MADV_NORMAL);

    for (size_t page = 0; page < pages; page++)
        (void)memory[page * page_size()];
    unmap(memory);
}

static void copy(size_t first_page, size_t count)
{
    static char page[LARGEST_PAGE];

    MUST(lseek(fd, (off_t)(first_page * page_size()), SEEK_SET) >= 0);
    for (size_t i = 0; i < count; i++)
        MUST(read(fd, page, page_size()) > 0);
}

/* The whole file in one request. */
static void use_io_uring(int file, __u8 operation, __u8 flags)
{
    struct io_uring_params setup = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &setup), access = PROT_READ | PROT_WRITE;
    char *queues =
        mmap(NULL, setup.sq_off.array + sizeof(unsigned), access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, sizeof(*request), access, MAP_SHARED, ring, IORING_OFF_SQES);

    MUST(queues != MAP_FAILED && request != MAP_FAILED);
    *request = (struct io_uring_sqe){.opcode = operation,
                                     .flags = flags,
                                     .fd = file,
                                     .addr = (size_t)fresh_pages(pages),
                                     .len = pages * page_size()};
    __atomic_store_n((unsigned *)(queues + setup.sq_off.tail), 1, __ATOMIC_RELEASE);
    MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    MUST(((struct io_uring_cqe *)(queues + setup.cq_off.cqes))->res == (int)request->len);
}

static void read_by_aio(void)
{
    aio_context_t context = 0;
    struct iocb request = {
        .aio_fildes = fd, .aio_buf = (size_t)fresh_pages(pages), .aio_nbytes = pages * page_size()};
    struct io_event result = {0};

    MUST(syscall(SYS_io_setup, 1, &context) == 0 &&
         syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    MUST(syscall(SYS_io_getevents, context, 1, 1, &result, NULL) == 1 &&
         result.res == (__s64)request.aio_nbytes);
}

static void use(const char *path, const char *way)
{
    if (strcmp(way, "scatter") == 0 || strcmp(way, "scatter-advised") == 0)
        touch_scattered(strchr(way, '-') ? MADV_RANDOM : MADV_NORMAL, 1);
    else if (strcmp(way, "bursts") == 0)
        touch_scattered(MADV_NORMAL, BURST_PAGES);
    else if (strcmp(way, "scan") == 0 || strcmp(way, "populate") == 0)
        scan(way[0] == 'p' ? MAP_POPULATE : 0);
    else if (strcmp(way, "read") == 0)
        copy(0, pages);
    else if (strcmp(way, "read-start") == 0)
        copy(0, pages / 8);
    else if (strcmp(way, "io_uring") == 0 || strcmp(way, "io_uring-worker") == 0)
        use_io_uring(fd, IORING_OP_READ, strchr(way, '-') ? IOSQE_ASYNC : 0);
    else if (strcmp(way, "io_uring-write") == 0)
        use_io_uring(open(path, O_WRONLY), IORING_OP_WRITE, 0);
    else if (strcmp(way, "aio") == 0)
        read_by_aio();
    else
        MUST(strcmp(way, "evict") == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
}

int main(int argc, char **argv)
{
    struct stat status = {0};
    struct rusage usage;

    fd = argc > 1 ? open(argv[1], O_RDONLY) : -1;
    MUST(fd >= 0 && fstat(fd, &status) == 0);
    pages = status.st_size / page_size();
    for (int i = 2; i < argc; i++)
        use(argv[1], argv[i]);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_majflt);
    return 0;
}
