/*
 * storm_with_trouble COUNT ROUNDS: takes COUNT ordinary faults in each round. Then it takes one that waits,
 * one that ends in a signal and one that fails a call, each at an instruction that ordinary faults keep busy.
 */
#include "causes.h"

#include <linux/userfaultfd.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define HANDLER_DELAY_US 2000
#define ONE_IN_KERNEL_OF 4

static sigjmp_buf recovery;
static int handler_fd;
static pid_t main_thread;

WRITER(write_pages)

SITE static int write_in_kernel(char *page)
{
    return prctl(PR_GET_PDEATHSIG, page);
}

SITE static void ordinary(size_t count)
{
    char *pages = fresh_pages(count);
    size_t in_kernel = count / ONE_IN_KERNEL_OF;

    for (size_t i = 0; i < in_kernel; i++)
        MUST(write_in_kernel(pages + i * PAGE) == 0);
    write_pages(pages + in_kernel * PAGE, count - in_kernel);
    munmap(pages, count * PAGE);
}

SITE static void waits(char *page)
{
    write_pages(page, 1);
}

SITE static void is_signalled(char *page)
{
    if (sigsetjmp(recovery, 1) == 0)
        write_pages(page, 1);
}

SITE static void fails(char *page)
{
    MUST(write_in_kernel(page) < 0 && errno == EFAULT);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static int main_thread_sleeps(void)
{
    char path[64], text[512] = "";

    snprintf(path, sizeof(path), "/proc/self/task/%d/stat", main_thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    MUST(read(fd, text, sizeof(text) - 1) > 0);
    close(fd);
    return strstr(text, ") R ") == NULL;
}

static void *serve_pages(void *unused)
{
    static _Alignas(LARGEST_PAGE) char contents[LARGEST_PAGE];
    struct uffd_msg message;

    while (read(handler_fd, &message, sizeof(message)) == sizeof(message)) {
        struct uffdio_copy copy = {message.arg.pagefault.address & ~(PAGE - 1), (size_t)contents, PAGE, 0, 0};

        while (!main_thread_sleeps())
            usleep(100);
        usleep(HANDLER_DELAY_US);
        MUST(ioctl(handler_fd, UFFDIO_COPY, &copy) == 0);
    }
    return unused;
}

static char *handled_pages(size_t count)
{
    char *pages = fresh_pages(count);
    struct uffdio_register range = {{(size_t)pages, count * PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    pthread_t thread;

    main_thread = gettid();
    handler_fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    MUST(ioctl(handler_fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    MUST(ioctl(handler_fd, UFFDIO_REGISTER, &range) == 0);
    MUST(pthread_create(&thread, NULL, serve_pages, NULL) == 0);
    return pages;
}

int main(int argc, char **argv)
{
    size_t count = number_argument(argc, argv, 1, 1000), rounds = number_argument(argc, argv, 2, 1);
    char *handled = handled_pages(rounds), *forbidden = map_pages(1, PROT_NONE, ANONYMOUS, -1);

    MUST(signal(SIGSEGV, recover) != SIG_ERR);
    prefault_code();
    step("ready");
    for (size_t i = 0; i < rounds; i++) {
        ordinary(count);
        waits(handled + i * PAGE);
        is_signalled(forbidden);
        fails(forbidden);
    }
    step("done");
    return 0;
}
