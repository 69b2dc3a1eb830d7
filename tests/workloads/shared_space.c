/*
 * shared_space COUNT LIBRARY LIBRARY: a process and its CLONE_VM child take turns. One maps a file over the
 * last one, and loads a library and runs it. Then the other takes COUNT faults in that file, from that
 * library.
 */
#include "causes.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#define STACK_PAGES 64

typedef void toucher(volatile char *pages, size_t count, size_t page);

static size_t page_count;
static char *area;
static toucher *touch;
static int to_child[2], to_parent[2];

WRITER(prepare)

static void provide(const char *file, const char *library)
{
    int fd = memfd_create(file, MFD_CLOEXEC);

    MUST(ftruncate(fd, (off_t)(page_count * PAGE)) == 0);
    MUST(mmap(area, page_count * PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == area);
    void *loaded = dlopen(library, RTLD_NOW);
    MUST(loaded != NULL);
    touch = (toucher *)dlsym(loaded, "touch_from_library");
    /* Its code is now mapped, so the other process takes no fault on it. */
    touch(fresh_pages(1), 1, PAGE);
}

static void pass_turn(const int *out, const int *in)
{
    char byte = 0;

    MUST(write(out[1], &byte, 1) == 1 && (!in || read(in[0], &byte, 1) == 1));
}

static int child(void *library)
{
    MUST(prctl(PR_SET_NAME, "sharer") == 0);
    prepare(area, page_count);
    pass_turn(to_parent, to_child);
    touch(area, page_count, PAGE);
    provide("from-child", library);
    pass_turn(to_parent, NULL);
    return 0;
}

int main(int argc, char **argv)
{
    char byte = 0;

    MUST(argc == 4 && pipe(to_child) == 0 && pipe(to_parent) == 0);
    page_count = number_argument(argc, argv, 1, 1);
    prefault_code();
    step("ready");
    area = fresh_pages(page_count);
    pid_t pid = clone(child, fresh_pages(STACK_PAGES) + STACK_PAGES * PAGE, CLONE_VM | SIGCHLD, argv[3]);
    MUST(pid > 0 && read(to_parent[0], &byte, 1) == 1);
    provide("from-parent", argv[2]);
    pass_turn(to_child, to_parent);
    touch(area, page_count, PAGE);
    wait_for_success(pid);
    step("done");
    return 0;
}
