/*
 * call_loop getppid|switch|map COUNT: after each step, does COUNT times something that takes no fault, and
 * prints the CPU nanoseconds of one. `switch` passes a byte to a child on the same CPU and back, of which
 * this process pays for one context switch. `map` is an mmap and a munmap. It ends when nobody reads its
 * output.
 */
#include "workload.h"

#include <sched.h>
#include <string.h>

struct partner {
    pid_t pid;
    int to, from;
};

static struct partner start_partner(void)
{
    int there[2], back[2];
    char byte;

    MUST(pipe(there) == 0 && pipe(back) == 0);
    pid_t pid = fork();
    MUST(pid >= 0);
    if (pid > 0)
        return (struct partner){pid, there[1], back[0]};
    close(there[1]);
    while (read(there[0], &byte, 1) == 1)
        MUST(write(back[1], &byte, 1) == 1);
    _exit(0);
}

static void switch_often(const struct partner *partner, size_t count)
{
    cpu_set_t cpus;
    char byte = 0;

    MUST(sched_getaffinity(0, sizeof(cpus), &cpus) == 0 &&
         sched_setaffinity(partner->pid, sizeof(cpus), &cpus) == 0);
    for (size_t i = 0; i < count; i++)
        MUST(write(partner->to, &byte, 1) == 1 && read(partner->from, &byte, 1) == 1);
}

static void map_often(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *pages =
            mmap(NULL, 16 * page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        MUST(pages != MAP_FAILED && munmap(pages, 16 * page_size()) == 0);
    }
}

int main(int argc, char **argv)
{
    MUST(argc == 3);
    size_t count = number_argument(argc, argv, 2, 0);
    struct partner partner = strcmp(argv[1], "switch") == 0 ? start_partner() : (struct partner){0};

    step("ready");
    while (!ferror(stdout)) {
        double start = thread_cpu_ns();

        if (partner.pid)
            switch_often(&partner, count);
        else if (strcmp(argv[1], "map") == 0)
            map_often(count);
        else
            for (size_t i = 0; i < count; i++)
                getppid();
        step("%.2f", (thread_cpu_ns() - start) / (double)count);
    }
    return 0;
}
