/* causes [SCENARIO COUNT]...: takes COUNT faults of one cause in each of a scenario's functions. */
#include "causes.h"
#include "one_cpu.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>

WRITER(prepare)
READER(read_anonymous)
WRITER(write_anonymous)
WRITER(write_over_zero_page)
WRITER(write_shared_anonymous)
READER(read_shared_anonymous)
WRITER(write_shared_again)
WRITER(write_memory_file)

static void zero_fill(size_t count)
{
    char *pages = fresh_pages(count), *shared = map_pages(count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    int fd = memfd_create("memory", MFD_CLOEXEC);

    write_anonymous(fresh_pages(count), count);
    read_anonymous(pages, count);
    write_over_zero_page(pages, count);
    write_shared_anonymous(shared, count);
    MUST(madvise(shared, count * PAGE, MADV_DONTNEED) == 0);
    write_shared_again(shared, count);
    read_shared_anonymous(map_pages(count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), count);
    MUST(ftruncate(fd, (off_t)(count * PAGE)) == 0);
    write_memory_file(map_pages(count, READ_WRITE, MAP_SHARED, fd), count);
}

READER(read_cached_file)
READER(read_cold_file)
WRITER(write_private_file)
WRITER(write_private_file_after_read)
WRITER(write_shared_file)
WRITER(write_shared_file_after_read)

static char *already_read(char *pages, size_t count)
{
    MUST(madvise(pages, count * PAGE, MADV_POPULATE_READ) == 0);
    return pages;
}

/* Mappings of one page leave the kernel nothing to map around a fault. */
static void files(size_t count)
{
    int fd = make_file("cached", count);

    for (size_t i = 0; i < count; i++)
        read_cached_file(map_pages(1, PROT_READ, MAP_PRIVATE, fd), 1);
    read_cold_file(map_cold_file("cold", count), count);
    write_private_file(map_pages(count, READ_WRITE, MAP_PRIVATE, fd), count);
    write_private_file_after_read(already_read(map_pages(count, READ_WRITE, MAP_PRIVATE, fd), count), count);
    for (size_t i = 0; i < count; i++) {
        write_shared_file(map_pages(1, READ_WRITE, MAP_SHARED, fd), 1);
        write_shared_file_after_read(already_read(map_pages(1, READ_WRITE, MAP_SHARED, fd), 1), 1);
    }
}

WRITER(write_in_child)
WRITER(write_after_child_left)

static void after_fork(size_t count)
{
    char *pages = fresh_pages(count);

    /* A page that still waits in another CPU's batch for the LRU list looks shared, and would be copied. */
    stay_on(sched_getcpu());
    prepare(pages, count);
    pid_t child = fork();
    if (child == 0) {
        prefault_code();
        write_in_child(pages, count);
        _exit(0);
    }
    wait_for_success(child);
    write_after_child_left(pages, count);
}

READER(read_unmapped)
WRITER(write_read_only)
READER(read_past_file_end)

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

SITE static void take_signals(char *unmapped, char *read_only, char *past_end)
{
    if (sigsetjmp(recovery, 1) == 0)
        read_unmapped(unmapped, 1);
    if (sigsetjmp(recovery, 1) == 0)
        write_read_only(read_only, 1);
    if (sigsetjmp(recovery, 1) == 0)
        read_past_file_end(past_end, 1);
}

SITE static void pass_bad_buffer(int *result)
{
    MUST(prctl(PR_GET_PDEATHSIG, result) < 0 && errno == EFAULT);
}

static void errors(size_t count)
{
    char *read_only = map_pages(1, PROT_READ, ANONYMOUS | MAP_POPULATE, -1), *unmapped = fresh_pages(1);
    char *past_end = map_pages(1, PROT_READ, MAP_SHARED, memfd_create("empty", MFD_CLOEXEC));

    MUST(signal(SIGSEGV, recover) != SIG_ERR && signal(SIGBUS, recover) != SIG_ERR);
    MUST(munmap(unmapped, PAGE) == 0);
    for (size_t i = 0; i < count; i++) {
        take_signals(unmapped, read_only, past_end);
        pass_bad_buffer((int *)unmapped);
    }
    MUST(signal(SIGSEGV, SIG_DFL) != SIG_ERR && signal(SIGBUS, SIG_DFL) != SIG_ERR);
}

WRITER(crash)

static void crash_in_child(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        int status = 0;

        if (child == 0) {
            prefault_code();
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            crash(map_pages(1, PROT_NONE, ANONYMOUS, -1), 1);
        }
        MUST(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGSEGV);
    }
}

WRITER(write_huge)
READER(read_huge)
WRITER(write_over_huge_zero_page)
WRITER(write_huge_in_child)

static void huge(size_t count)
{
    char *written = map_huge_pages(count), *zeros = map_huge_pages(count);

    for (size_t i = 0; i < count; i++) {
        write_huge(written + i * HUGE_PAGE, 1);
        read_huge(zeros + i * HUGE_PAGE, 1);
        write_over_huge_zero_page(zeros + i * HUGE_PAGE, 1);
    }
    pid_t child = fork();
    if (child == 0) {
        prefault_code();
        for (size_t i = 0; i < count; i++)
            write_huge_in_child(written + i * HUGE_PAGE, 1);
        _exit(0);
    }
    wait_for_success(child);
}

SITE static void populate_mapping(size_t count)
{
    map_pages(count, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1);
}

SITE static void lock_pages(char *pages, size_t count)
{
    MUST(mlock(pages, count * PAGE) == 0);
}

SITE static void populate_from_disk(char *pages, size_t count)
{
    MUST(madvise(pages, count * PAGE, MADV_POPULATE_READ) == 0);
}

static void untraced(size_t count)
{
    populate_mapping(count);
    lock_pages(fresh_pages(2 * count), 2 * count);
    populate_from_disk(map_cold_file("populated", 3 * count), 3 * count);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"zero-fill", zero_fill},  {"files", files}, {"fork", after_fork},   {"errors", errors},
        {"crash", crash_in_child}, {"huge", huge},   {"untraced", untraced}, {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
