/* The process that `run` profiles: a command that is held until the daemon records, or a running process. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/resource.h>

struct target {
    pid_t pid;
    int pidfd;
    int gate;             /* a command's: a byte lets it exec, and its errno comes back if that fails */
    int signals;          /* those that would end us */
    char *const *command; /* NULL for a running process */
    /* Optional; runs in the command's process, before it is held. */
    void (*prepare)(const void *context);
    const void *context;
    bool reaped;
    int last_signal;     /* that we were sent while it ran */
    struct rusage usage; /* of a command, with the children that it waited for */
    sigset_t old_mask;
};

#define TARGET_NONE ((struct target){.pidfd = -1, .gate = -1, .signals = -1})

int target_hold_command(struct target *target, char *const *command, struct error *error);
int target_attach(struct target *target, pid_t pid, struct error *error);
/*
 * Lets it run until it ends, or for a running process until Ctrl-C or `duration_ns` (0: no limit). Sets the
 * status that a shell would give, also where the command could not be run.
 */
int target_wait(struct target *target, int64_t duration_ns, int *exit_status, struct error *error);
void target_release(struct target *target);
