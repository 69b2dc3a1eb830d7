/* untraced_work [SCENARIO COUNT]...: ordinary work in which the kernel takes faults that pass no tracepoint.
 */
#include "causes.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static void direct_io(size_t count)
{
    int file = make_file("direct", count), fd = open("direct", O_RDWR | O_DIRECT | O_CLOEXEC);

    MUST(pread(fd, fresh_pages(count), count * PAGE, 0) == (ssize_t)(count * PAGE));
    MUST(pwrite(fd, fresh_pages(count), count * PAGE, 0) == (ssize_t)(count * PAGE));
    close(fd);
    close(file);
}

static void lock(size_t count)
{
    MUST(mlock(fresh_pages(count), count * PAGE) == 0);
    map_pages(count, READ_WRITE, ANONYMOUS | MAP_LOCKED, -1);
    MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    fresh_pages(count);
    MUST(munlockall() == 0);
}

static void populate(size_t count)
{
    int fd = make_file("populated", count);

    map_pages(count, READ_WRITE, ANONYMOUS | MAP_POPULATE, -1);
    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    map_pages(count, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd);
    close(fd);
}

/* Each of these faults may drop the mapping lock, to let the disk catch up. */
static void populate_shared_file(size_t count)
{
    int fd = make_file("shared", count);

    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    MUST(madvise(map_pages(count, READ_WRITE, MAP_SHARED, fd), count * PAGE, MADV_POPULATE_WRITE) == 0);
    close(fd);
}

static void other_calls(size_t count)
{
    struct iovec local = {fresh_pages(count), count * PAGE}, remote = {fresh_pages(count), count * PAGE};
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC), ends[2];

    MUST(process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)(count * PAGE));
    MUST(pwrite(memory, local.iov_base, count * PAGE, (off_t)fresh_pages(count)) == (ssize_t)(count * PAGE));
    MUST(pipe(ends) == 0 && vmsplice(ends[1], &(struct iovec){fresh_pages(4), 4 * PAGE}, 1, 0) > 0);
    MUST(syscall(SYS_futex, fresh_pages(1), FUTEX_WAKE, 1, NULL, NULL, 0) == 0);
}

/* The kernel copies the arguments into the new program's stack. */
static void exec(size_t count)
{
    char *argument = calloc(1, LARGEST_PAGE);

    MUST(argument != NULL);
    memset(argument, 'x', LARGEST_PAGE - 1);
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();

        if (child == 0) {
            execl("/nonexistent", "nothing", argument, NULL);
            execl("/etc/passwd", "nothing", argument, NULL);
            execl("/bin/true", "true", argument, argument, argument, NULL);
            _exit(1);
        }
        wait_for_success(child);
    }
    free(argument);
}

/* The dump reads shared pages that its process never touched. */
static void core_dump(size_t count)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        map_pages(count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
        abort();
    }
    MUST(waitpid(child, &status, 0) == child && WCOREDUMP(status));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"direct-io", direct_io},     {"lock", lock},
        {"populate", populate},       {"populate-shared-file", populate_shared_file},
        {"other-calls", other_calls}, {"exec", exec},
        {"core-dump", core_dump},     {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
