/*
 * kvm_guest ABI FILE: a two-vCPU guest. It prints its vCPUs' thread IDs, and again each time that a byte on
 * standard input has made it run what FILE then holds: for each vCPU, actions up to an ACTION_HALT.
 */
#include "machine.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct runner {
    pthread_barrier_t *barrier;
    const struct vcpu *vcpu;
    pid_t tid;
};

static void *run_vcpu(void *argument)
{
    struct runner *runner = argument;

    runner->tid = gettid();
    for (;;) {
        pthread_barrier_wait(runner->barrier);
        pthread_barrier_wait(runner->barrier);
        vcpu_run_until_halt(runner->vcpu);
    }
    return NULL;
}

static void load_actions(const char *path, struct vcpu *vcpus)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        err(1, "%s", path);
    for (int id = 0; id < VCPU_COUNT; id++) {
        struct action *action = vcpus[id].actions;

        do {
            if (action == vcpus[id].actions + MAX_ACTIONS || fread(action, sizeof(*action), 1, file) != 1)
                errx(1, "%s has no end for vCPU %d", path, id);
        } while (action++->kind != ACTION_HALT);
    }
    (void)fclose(file);
}

int main(int argc, char **argv)
{
    static struct vcpu vcpus[VCPU_COUNT];
    static struct runner runners[VCPU_COUNT];
    static pthread_barrier_t barrier;
    pthread_t thread;

    if (argc != 3)
        errx(2, "usage: kvm_guest kvm|hyperv|xen FILE");
    machine_create(argv[1], vcpus);
    pthread_barrier_init(&barrier, NULL, VCPU_COUNT + 1);
    for (int id = 0; id < VCPU_COUNT; id++) {
        runners[id] = (struct runner){.barrier = &barrier, .vcpu = &vcpus[id]};
        if (pthread_create(&thread, NULL, run_vcpu, &runners[id]))
            errx(1, "cannot start a thread");
    }
    for (;;) {
        pthread_barrier_wait(&barrier);
        dprintf(STDOUT_FILENO, "%d %d\n", runners[0].tid, runners[1].tid);
        if (getchar() == EOF)
            return 0;
        load_actions(argv[2], vcpus);
        pthread_barrier_wait(&barrier);
    }
}
