/* causes_mappings [SCENARIO COUNT]...: changes its mappings, and gives pages back, between counted faults. */
#include "causes.h"

#include <alloca.h>
#include <pthread.h>
#include <sys/shm.h>

WRITER(write_pages)
READER(read_pages)

#define MAPPER(name) \
    SITE static char *name(char *address, size_t count, int protection, int flags, int fd) \
    { \
        char *pages = mmap(address, count * PAGE, protection, flags | (address ? MAP_FIXED : 0), fd, 0); \
        MUST(pages != MAP_FAILED); \
        madvise(pages, count *PAGE, MADV_NOHUGEPAGE); \
        return pages; \
    }

MAPPER(map_first)
MAPPER(map_file_instead)
MAPPER(map_over_middle)

/* Three mappings in turn at one address, the last only in the middle of the second. */
static void replace(size_t count)
{
    int fd = make_file("table", 3 * count);
    char *pages = map_first(NULL, 3 * count, READ_WRITE, ANONYMOUS, -1);

    write_pages(pages, 3 * count);
    MUST(munmap(pages, 3 * count * PAGE) == 0);
    map_file_instead(pages, 3 * count, READ_WRITE, MAP_PRIVATE, fd);
    write_pages(pages, count);
    map_over_middle(pages + count * PAGE, count, PROT_READ, ANONYMOUS, -1);
    read_pages(pages + count * PAGE, count);
    write_pages(pages + 2 * count * PAGE, count);
    step("%p", (void *)pages);
}

MAPPER(map_then_protect)

static void protect(size_t count)
{
    char *pages = map_then_protect(NULL, 3 * count, PROT_NONE, ANONYMOUS, -1);

    MUST(mprotect(pages, count * PAGE, PROT_READ) == 0);
    MUST(mprotect(pages + count * PAGE, 2 * count * PAGE, READ_WRITE) == 0);
    read_pages(pages, count);
    write_pages(pages + count * PAGE, 2 * count);
    step("%p", (void *)pages);
}

MAPPER(map_then_move)

SITE static void move_and_grow(char *from, char *to, size_t count)
{
    MUST(mremap(from, count * PAGE, 3 * count * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

static void move(size_t count)
{
    char *from = map_then_move(NULL, count, READ_WRITE, MAP_PRIVATE, make_file("moved", 3 * count));
    char *to = fresh_pages(3 * count);

    write_pages(from, count);
    move_and_grow(from, to, count);
    write_pages(to, 3 * count);
    step("%p %p", (void *)from, (void *)to);
}

WRITER(write_heap)

SITE static void grow_stack(size_t count)
{
    volatile char *pages = alloca((count + 64) * PAGE);

    for (size_t i = count + 64; i > 0; i--)
        pages[(i - 1) * PAGE] = 1;
}

static char *extend_heap(size_t count)
{
    char *end = sbrk(0);

    end += -(size_t)end % PAGE;
    MUST(brk(end + count * PAGE) == 0);
    madvise(end, count * PAGE, MADV_NOHUGEPAGE);
    return end;
}

static void grow(size_t count)
{
    write_heap(extend_heap(count), count);
    write_heap(extend_heap(count), count);
    grow_stack(count);
}

MAPPER(map_before_fork)

static void inherit(size_t count)
{
    char *pages = map_before_fork(NULL, 3 * count, READ_WRITE, ANONYMOUS, -1);
    pid_t child = fork();

    if (child == 0) {
        write_pages(pages, 2 * count);
        _exit(munmap(pages, 3 * count * PAGE));
    }
    wait_for_success(child);
    write_pages(pages, count);
    step("%d", child);
}

MAPPER(map_for_two_objects)

static void share_with_libc(size_t count)
{
    char *pages = map_for_two_objects(NULL, 3 * count, READ_WRITE, ANONYMOUS, -1);

    read_pages(pages, count);
    explicit_bzero(pages + count * PAGE, 2 * count * PAGE);
}

/* Pages 0, 7, 14 and so on, round and round: each once, if COUNT is no multiple of 7. */
static void scatter(size_t count)
{
    char *pages = map_cold_file("scattered", count);

    for (size_t i = 0; i < count; i++)
        read_pages(pages + i * 7 % count * PAGE, 1);
    MUST(madvise(pages, count * PAGE, MADV_DONTNEED) == 0);
    read_pages(pages, 1);
}

static _Alignas(LARGEST_PAGE) char initialised[4 * LARGEST_PAGE] = {1};

static void write_data(size_t count)
{
    write_pages(initialised, count);
    step("%p", (void *)initialised);
}

WRITER(write_own_file)
WRITER(write_own_memory)

struct racer {
    int fd;
    size_t rounds;
    pthread_t thread;
};

static void *map_touch_unmap(void *argument)
{
    const struct racer *racer = argument;

    for (size_t i = 0; i < racer->rounds; i++) {
        char *page = map_pages(1, READ_WRITE, racer->fd < 0 ? ANONYMOUS : MAP_PRIVATE, racer->fd);

        (racer->fd < 0 ? write_own_memory : write_own_file)(page, 1);
        MUST(munmap(page, PAGE) == 0);
    }
    return NULL;
}

/* Threads that keep taking over each other's addresses. */
static void race(size_t count)
{
    struct racer racers[] = {
        {make_file("left", 1), count, 0}, {make_file("right", 1), count, 0}, {-1, count, 0}};

    for (int i = 0; i < 3; i++)
        MUST(pthread_create(&racers[i].thread, NULL, map_touch_unmap, &racers[i]) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(racers[i].thread, NULL);
}

WRITER(write_segment)

static void attach_segment(size_t count)
{
    int id = shmget(IPC_PRIVATE, count * PAGE, 0600);
    char *pages = shmat(id, NULL, 0);

    MUST(shmctl(id, IPC_RMID, NULL) == 0 && pages != MAP_FAILED);
    write_segment(pages, count);
    MUST(shmdt(pages) == 0);
}

WRITER(write_first_time)
WRITER(write_after_madvise)
WRITER(write_after_munmap)
WRITER(write_after_trim)
WRITER(write_after_populating)
WRITER(write_never_used)
WRITER(write_after_sparse_use)

SITE static void discard(char *pages, size_t count)
{
    MUST(madvise(pages, count * PAGE, MADV_DONTNEED) == 0);
}

SITE static void unmap(char *pages, size_t count)
{
    MUST(munmap(pages, count * PAGE) == 0);
}

SITE static void trim(char *end)
{
    MUST(brk(end) == 0);
}

/* Three rounds of each way to give pages back, with 2 ms between the release and the faults. */
static void refault(size_t count)
{
    char *kept = fresh_pages(count), *remapped = fresh_pages(count), *heap = extend_heap(count);

    write_first_time(kept, count);
    write_first_time(remapped, count);
    write_first_time(heap, count);
    for (int round = 0; round < 3; round++) {
        discard(kept, count);
        unmap(remapped, count);
        trim(heap);
        usleep(2000);
        write_after_madvise(kept, count);
        write_after_munmap(map_first(remapped, count, READ_WRITE, ANONYMOUS, -1), count);
        write_after_trim(extend_heap(count), count);
    }
}

SITE static void discard_others(char *pages, size_t count)
{
    MUST(madvise(pages, count * PAGE, MADV_DONTNEED) == 0);
}

static void discard_untouched(size_t count)
{
    char *unused = fresh_pages(count), *advised = fresh_pages(count);
    char *mapped = map_pages(count, READ_WRITE, ANONYMOUS | MAP_POPULATE, -1);

    MUST(madvise(advised, count * PAGE, MADV_POPULATE_WRITE) == 0);
    discard_others(unused, count);
    discard_others(advised, count);
    discard_others(mapped, count);
    write_never_used(unused, count);
    write_after_populating(advised, count);
    write_after_populating(mapped, count);

    volatile char *sparse = fresh_pages(count);
    sparse[0] = sparse[(count - 1) * PAGE] = 1;
    discard_others((char *)sparse, count);
    write_after_sparse_use((char *)sparse, count);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"replace", replace}, {"protect", protect},
        {"move", move},       {"grow", grow},
        {"inherit", inherit}, {"libc", share_with_libc},
        {"scatter", scatter}, {"data", write_data},
        {"refault", refault}, {"untouched", discard_untouched},
        {"race", race},       {"segment", attach_segment},
        {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
