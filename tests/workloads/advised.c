/* advised SCENARIO COUNT: programs that get a finding, each beside itself after following the advice. */
#include "causes.h"

#include <linux/userfaultfd.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define TABLE_PAGES 4096
#define BUFFER_PAGES 256
#define BATCH_PAGES 64
#define HANDLER_DELAY_US 500
#define TIMES_RARER 10

WRITER(fill_pages)
READER(read_pages)

static char *new_table(void)
{
    char *table = fresh_pages(TABLE_PAGES);

    MUST(madvise(table, TABLE_PAGES * PAGE, MADV_POPULATE_WRITE) == 0);
    return table;
}

static void release_each_round(size_t rounds, int how)
{
    char *buffer = fresh_pages(BUFFER_PAGES);

    while (rounds--) {
        fill_pages(buffer, BUFFER_PAGES);
        MUST(how == MADV_NORMAL || madvise(buffer, BUFFER_PAGES * PAGE, how) == 0);
    }
}

static void release(size_t rounds)
{
    release_each_round(rounds, MADV_DONTNEED);
}

static void release_lazily(size_t rounds)
{
    release_each_round(rounds, MADV_FREE);
}

static void reuse(size_t rounds)
{
    release_each_round(rounds, MADV_NORMAL);
}

static void trim_every(size_t rounds, size_t period)
{
    for (size_t round = 0; round < rounds; round++) {
        char *buffer = malloc(BUFFER_PAGES * PAGE);

        fill_pages(buffer, BUFFER_PAGES);
        free(buffer);
        if (round % period == 0)
            malloc_trim(0);
    }
}

static void trim(size_t rounds)
{
    trim_every(rounds, 1);
}

static void trim_rarely(size_t rounds)
{
    trim_every(rounds, rounds);
}

static void run_children(size_t rounds, bool forks)
{
    char *table = new_table(), *command[] = {"/bin/true", NULL};
    pid_t child = 0;

    while (rounds--) {
        if (!forks)
            MUST(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
        else if ((child = fork()) == 0)
            _exit(execv(command[0], command));
        wait_for_success(child);
        fill_pages(table, TABLE_PAGES);
    }
}

static void fork_and_exec(size_t rounds)
{
    run_children(rounds, true);
}

static void spawn(size_t rounds)
{
    run_children(rounds, false);
}

/* Each child holds on to the old pages until the parent has written to all of them. */
static void save_every(size_t rounds, size_t period, int inheritance)
{
    char *table = new_table(), byte;

    MUST(madvise(table, TABLE_PAGES * PAGE, inheritance) == 0);
    for (size_t round = 0; round < rounds; round++) {
        int ends[2];

        MUST(pipe(ends) == 0);
        pid_t child = round % period ? -1 : fork();
        if (child == 0)
            _exit(close(ends[1]) || read(ends[0], &byte, 1));
        fill_pages(table, TABLE_PAGES);
        MUST(close(ends[0]) == 0 && close(ends[1]) == 0);
        if (child > 0)
            wait_for_success(child);
    }
}

static void save(size_t rounds)
{
    save_every(rounds, 1, MADV_DOFORK);
}

static void save_rarely(size_t rounds)
{
    save_every(rounds, TIMES_RARER, MADV_DOFORK);
}

static void save_without_table(size_t rounds)
{
    save_every(rounds, 1, MADV_DONTFORK);
}

static void write_and_sync(size_t rounds, size_t period, bool by_call)
{
    int fd = make_file("dirty", TABLE_PAGES / 4);
    char *pages = map_pages(TABLE_PAGES / 4, READ_WRITE, MAP_SHARED, fd);

    for (size_t round = 1; round <= rounds; round++) {
        if (!by_call)
            fill_pages(pages, TABLE_PAGES / 4);
        for (size_t i = 0; by_call && i < TABLE_PAGES / 4; i++)
            MUST(pwrite(fd, "", 1, (off_t)(i * PAGE)) == 1);
        MUST(round % period || fdatasync(fd) == 0);
    }
}

static void sync_often(size_t rounds)
{
    write_and_sync(rounds, 1, false);
}

static void sync_rarely(size_t rounds)
{
    write_and_sync(rounds, TIMES_RARER, false);
}

static void write_by_call(size_t rounds)
{
    write_and_sync(rounds, 1, true);
}

static void read_cold(size_t count)
{
    read_pages(map_cold_file("cold", count), count);
}

static void read_ahead(size_t count)
{
    char *pages = map_cold_file("cold", count);

    for (size_t i = 0; i < count; i += BATCH_PAGES / 2) /* One call reads only as much as readahead may. */
        MUST(madvise(pages + i * PAGE, BATCH_PAGES / 2 * PAGE, MADV_WILLNEED) == 0);
    read_pages(pages, count);
}

/* The file is kept from run to run, since writing it takes longer than the reads. */
static void read_scattered(size_t count, int advice)
{
    size_t size = 16 * (size_t)TABLE_PAGES;
    int fd = access("scattered", F_OK) == 0 ? open("scattered", O_RDONLY) : make_file("scattered", size);
    char *pages = map_pages(size, PROT_READ, MAP_SHARED, fd);

    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0 && madvise(pages, size * PAGE, advice) == 0);
    while (count--)
        read_pages(pages + (size_t)random() % size * PAGE, 1);
}

static void scatter(size_t count)
{
    read_scattered(count, MADV_NORMAL);
}

static void scatter_singly(size_t count)
{
    read_scattered(count, MADV_RANDOM);
}

struct handler {
    int fd;
    size_t count, batch;
};

static void *serve_pages(void *argument)
{
    const struct handler *handler = argument;
    char *contents = fresh_pages(handler->batch);
    struct uffd_msg message;

    for (size_t i = 0; i < handler->count; i += handler->batch) {
        MUST(read(handler->fd, &message, sizeof(message)) == sizeof(message));
        usleep(HANDLER_DELAY_US);
        struct uffdio_copy copy = {message.arg.pagefault.address & ~(PAGE - 1), (size_t)contents,
                                   handler->batch * PAGE, 0, 0};
        MUST(ioctl(handler->fd, UFFDIO_COPY, &copy) == 0);
    }
    return NULL;
}

static void read_through_handler(size_t count, size_t batch)
{
    struct handler handler = {(int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY), count, batch};
    char *pages = fresh_pages(count);
    struct uffdio_register range = {{(size_t)pages, count * PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    pthread_t thread;

    MUST(ioctl(handler.fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    MUST(ioctl(handler.fd, UFFDIO_REGISTER, &range) == 0);
    MUST(pthread_create(&thread, NULL, serve_pages, &handler) == 0);
    read_pages(pages, count);
    pthread_join(thread, NULL);
}

static void handle_singly(size_t count)
{
    read_through_handler(count, 1);
}

static void handle_in_batches(size_t count)
{
    read_through_handler(count, BATCH_PAGES);
}

struct rival {
    char *pages;
    size_t count;
    atomic_bool stop;
};

static void *change_protection(void *argument)
{
    struct rival *rival = argument;

    for (int round = 0; !rival->stop; round++)
        MUST(mprotect(rival->pages, rival->count * PAGE, READ_WRITE | (round % 2 ? 0 : PROT_EXEC)) == 0);
    return NULL;
}

/* Another thread keeps changing the mapping in which this one needs a new page now and then. */
static void touch_beside_rival(size_t count, bool touches_early)
{
    size_t filled = 8 * TABLE_PAGES;
    struct rival rival = {fresh_pages(filled + count), filled + count, false};
    pthread_t thread;

    MUST(madvise(rival.pages, (touches_early ? rival.count : filled) * PAGE, MADV_POPULATE_WRITE) == 0);
    MUST(pthread_create(&thread, NULL, change_protection, &rival) == 0);
    for (size_t i = filled; i < rival.count; i++) {
        usleep(100);
        fill_pages(rival.pages + i * PAGE, 1);
    }
    rival.stop = true;
    pthread_join(thread, NULL);
}

static void touch_late(size_t count)
{
    touch_beside_rival(count, false);
}

static void touch_early(size_t count)
{
    touch_beside_rival(count, true);
}

/* In blocks that are too small for a mapping of their own, and from an arena that grows by small steps. */
static void *keep_small_blocks(void *count)
{
    for (size_t i = 0; i < *(size_t *)count; i += 4)
        fill_pages(malloc(4 * PAGE), 4);
    return NULL;
}

static void small_blocks(size_t count)
{
    keep_small_blocks(&count);
}

static void small_blocks_in_thread(size_t count)
{
    pthread_t thread;

    MUST(pthread_create(&thread, NULL, keep_small_blocks, &count) == 0);
    pthread_join(thread, NULL);
}

/* A step takes 10 ms, and keeps 512 KiB in one of so many slots. */
static void fill_cache(size_t steps, size_t slots)
{
    size_t pages = BUFFER_PAGES / 2;
    char *cache = fresh_pages(slots * pages);

    for (size_t i = 0; i < steps; i++) {
        fill_pages(cache + i % slots * pages * PAGE, pages);
        usleep(10000);
    }
}

static void leak(size_t steps)
{
    fill_cache(steps, steps);
}

static void bound(size_t steps)
{
    fill_cache(steps, 2);
}

/* Needs swap, and a memory limit below COUNT pages. */
static void revisit(size_t count)
{
    char *pages = fresh_pages(count);

    for (int pass = 0; pass < 2; pass++)
        fill_pages(pages, count);
}

/* glibc 2.36 reads the host's huge-page mode onto the stack, and takes the byte after it for a NUL. */
SITE static void clear_stack(void)
{
    char stack[16384];

    explicit_bzero(stack, sizeof(stack));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"release", release},
        {"release-lazily", release_lazily},
        {"reuse", reuse},
        {"trim", trim},
        {"trim-rarely", trim_rarely},
        {"fork-and-exec", fork_and_exec},
        {"spawn", spawn},
        {"save", save},
        {"save-rarely", save_rarely},
        {"save-without-table", save_without_table},
        {"sync-often", sync_often},
        {"sync-rarely", sync_rarely},
        {"write-by-call", write_by_call},
        {"read-cold", read_cold},
        {"read-ahead", read_ahead},
        {"scatter", scatter},
        {"scatter-singly", scatter_singly},
        {"handle-singly", handle_singly},
        {"handle-in-batches", handle_in_batches},
        {"touch-late", touch_late},
        {"touch-early", touch_early},
        {"small-blocks", small_blocks},
        {"small-blocks-in-thread", small_blocks_in_thread},
        {"leak", leak},
        {"bound", bound},
        {"revisit", revisit},
        {NULL, NULL},
    };

    clear_stack();
    malloc_trim(0); /* starts malloc */
    return run_scenarios(argc, argv, scenarios);
}
