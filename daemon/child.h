/* A forked copy of the daemon that writes one answer into a file in memory, while the drain goes on. */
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

int child_new(sd_event *event, const struct child_job *job, struct child **out);
/* Kills it if it is still running. */
void child_free(struct child *child);
DEFINE_AUTO(struct child *, child_free)
