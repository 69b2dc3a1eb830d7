/* hard_counts [SCENARIO COUNT]...: faults that are easy to miss, or to put down to the wrong task. */
#include "causes.h"
#include "one_cpu.h"

#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    WORKERS = 4,
    PAGES_A_CHILD = 10,
    PAGES_A_READ = 10,
};

WRITER(write_in_grandchild)

static void fork_children(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();

        if (child == 0) {
            write_in_grandchild(fresh_pages(PAGES_A_CHILD), PAGES_A_CHILD);
            _exit(0);
        }
        wait_for_success(child);
    }
}

/* Four workers share one CPU, so each is often preempted. Each forks `count` children. */
static void forks(size_t count)
{
    pid_t workers[WORKERS];

    stay_on(sched_getcpu());
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = fork();
        if (workers[i] == 0) {
            fork_children(count);
            _exit(0);
        }
    }
    for (int i = 0; i < WORKERS; i++)
        wait_for_success(workers[i]);
}

static void *map_ring(int ring, size_t size, off_t offset)
{
    void *part = mmap(NULL, size, READ_WRITE, MAP_SHARED | MAP_POPULATE, ring, offset);

    MUST(part != MAP_FAILED);
    return part;
}

/* The kernel's worker threads read into `count` fresh pages, which a test finds by their file's name. */
static void io_uring(size_t count)
{
    struct io_uring_params setup = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &setup), source = make_file("source", PAGES_A_READ);
    int target = memfd_create("target", MFD_CLOEXEC);

    MUST(ring >= 0 && ftruncate(target, (off_t)(count * PAGE)) == 0);
    char *pages = map_pages(count, READ_WRITE, MAP_SHARED, target);
    char *queues = map_ring(ring, setup.sq_off.array + sizeof(unsigned), IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = map_ring(ring, sizeof(*request), IORING_OFF_SQES);
    const struct io_uring_cqe *results = (void *)(queues + setup.cq_off.cqes);

    for (unsigned done = 0; done < count / PAGES_A_READ; done++) {
        *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                         .flags = IOSQE_ASYNC,
                                         .fd = source,
                                         .addr = (size_t)(pages + PAGES_A_READ * PAGE * done),
                                         .len = (unsigned)(PAGES_A_READ * PAGE)};
        __atomic_store_n((unsigned *)(queues + setup.sq_off.tail), done + 1, __ATOMIC_RELEASE);
        MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
        MUST(results[done % setup.cq_entries].res == (int)request->len);
        __atomic_store_n((unsigned *)(queues + setup.cq_off.head), done + 1, __ATOMIC_RELEASE);
    }
}

WRITER(write_under_a_name)

static void write_as(const char *name, size_t count)
{
    MUST(!name || prctl(PR_SET_NAME, name) == 0);
    write_under_a_name(fresh_pages(count), count);
}

static void *run_jobs(void *count)
{
    write_as("job-one", *(size_t *)count);
    write_as("job-two", 2 * *(size_t *)count);
    write_as("job-one", 4 * *(size_t *)count);
    MUST(prctl(PR_SET_NAME, "idle") == 0);
    return NULL;
}

static void rename_thread(size_t count)
{
    pthread_t thread;

    MUST(pthread_create(&thread, NULL, run_jobs, &count) == 0 && pthread_join(thread, NULL) == 0);
}

static pthread_barrier_t turn;

static void *help_twice(void *count)
{
    write_as("helper", 2 * *(size_t *)count);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    write_as(NULL, 4 * *(size_t *)count);
    return NULL;
}

/* The main thread takes no fault between its new name and the other thread's next faults. */
static void rename_process(size_t count)
{
    pthread_t thread;

    write_as("starting", count);
    MUST(pthread_barrier_init(&turn, NULL, 2) == 0 && pthread_create(&thread, NULL, help_twice, &count) == 0);
    pthread_barrier_wait(&turn);
    MUST(prctl(PR_SET_NAME, "serving") == 0);
    pthread_barrier_wait(&turn);
    MUST(pthread_join(thread, NULL) == 0);
    write_as(NULL, 8 * count);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"forks", forks},
        {"io-uring", io_uring},
        {"rename-thread", rename_thread},
        {"rename-process", rename_process},
        {NULL, NULL},
    };

    return run_scenarios(argc, argv, scenarios);
}
