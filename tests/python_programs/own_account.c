/*
 * Preloaded into Python, this has the interpreter's own faulthandler dump the stack at each user-mode fault.
 * The kernel raises SIGTRAP before the faulting instruction is tried again, so nothing has moved.
 */
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sigaction python_action;
static int dump_fd = -1;
static bool is_dumping;
static char dump[1 << 16];
static size_t dump_size;

int account_for_faults(int fd);

/* faulthandler writes a few bytes at a time. */
ssize_t write(int fd, const void *data, size_t size) /* NOLINT(readability-inconsistent-declaration-*) */
{
    if (fd != dump_fd)
        return syscall(SYS_write, fd, data, size);
    if (size <= sizeof(dump) - dump_size) {
        memcpy(dump + dump_size, data, size);
        dump_size += size;
    }
    return (ssize_t)size;
}

static void dump_own_account(int number)
{
    while (__atomic_test_and_set(&is_dumping, __ATOMIC_ACQUIRE))
        sched_yield();
    python_action.sa_handler(number);
    write(dump_fd, "", 1);
    syscall(SYS_write, dump_fd, dump, dump_size);
    dump_size = 0;
    __atomic_clear(&is_dumping, __ATOMIC_RELEASE);
}

/* Call it after faulthandler.register(SIGTRAP, fd). Each dump ends with a NUL. Returns -1 on failure. */
int account_for_faults(int fd)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(event),
                                    .config = PERF_COUNT_SW_PAGE_FAULTS,
                                    .sample_period = 1,
                                    .exclude_kernel = 1,
                                    .inherit = 1,
                                    .inherit_thread = 1,
                                    .remove_on_exec = 1,
                                    .sigtrap = 1};

    dump_fd = fd;
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = dump_own_account, .sa_flags = SA_RESTART},
              &python_action);
    return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}
