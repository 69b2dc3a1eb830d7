/* secrets [CHANGE]: after a step, changes its rights; then takes faults in user mode, in the kernel, and at
 * the kernel's addresses. Its first line is its effective user and group. */
#include "touch_pages.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#define PAGES 100
#define NEW_USER 61001

static volatile size_t kernel_address = 0xffffffff81000000; /* kept out of the instructions */
static sigjmp_buf after_signal;

static void on_signal(int number)
{
    siglongjmp(after_signal, number);
}

static SITE void read_pages(char *pages, size_t count)
{
    int zeros = open("/dev/zero", O_RDONLY);

    MUST(read(zeros, pages, count * page_size()) == (ssize_t)(count * page_size()));
    close(zeros);
}

static SITE void stray(void)
{
    signal(SIGSEGV, on_signal);
    if (!sigsetjmp(after_signal, 1))
        *(volatile char *)kernel_address = 1;
    if (!sigsetjmp(after_signal, 1))
        ((void (*)(void))kernel_address)();
}

int main(int argc, char **argv)
{
    const char *change = argc > 1 ? argv[1] : "";
    char *pages = fresh_pages(PAGES), *buffer = fresh_pages(PAGES);

    prefault_code();
    step("%u %u", geteuid(), getegid());
    if (strcmp(change, "undumpable") == 0)
        MUST(prctl(PR_SET_DUMPABLE, 0) == 0);
    if (strcmp(change, "drop-root") == 0)
        MUST(setgid(NEW_USER) == 0 && setuid(NEW_USER) == 0);
    if (strcmp(change, "drop-root") == 0 || strcmp(change, "dumpable") == 0)
        MUST(prctl(PR_SET_DUMPABLE, 1) == 0);
    touch_pages(pages, PAGES, page_size());
    read_pages(buffer, PAGES);
    stray();
    step("done");
    return 0;
}
