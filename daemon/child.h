/* A child is a forked copy of the daemon. It writes one answer into a file in memory, from the profile as it
 * was at the fork, while the daemon goes on reading the rings. */
#pragma once

#include "base/macros.h"

#include <stdio.h>
#include <systemd/sd-event.h>

struct child;

struct child_limits {
    uint64_t bytes;
    unsigned cpu_seconds; /* 0 for any */
};

struct child_job {
    int (*write)(void *context, FILE *stream); /* runs in the copy */
    /* Takes `fd`, which is -1 if the copy failed. It may free the child. */
    void (*finished)(void *context, int fd, off_t size);
    void *context;
    struct child_limits limits;
    int directory; /* the copy's working directory, if above 0 */
};

/* Returns 0, or a negative errno that it has logged. */
int child_new(sd_event *event, const struct child_job *job, struct child **out);
/* Kills it if it is still running. */
void child_free(struct child *child);
DEFINE_AUTO(struct child *, child_free)
