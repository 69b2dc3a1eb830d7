/*
 * The helper is the one process that keeps privileges: it opens watched processes' files, starts the workers
 * and attaches BPF programs late. The functions that can fail return 0 or a negative errno.
 */
#pragma once

#include "base/macros.h"
#include "helper/protocol.h"

#include <systemd/sd-event.h>

struct helper;

/* Work that needs privileges after the main process has dropped its own. It runs in the helper twice a
 * second, and as soon as the kernel announces a device or a module. */
struct helper_chore {
    void (*run)(void *context);
    void *context;
    uint64_t capabilities; /* effective only while it runs; with none, it never does */
};

/* Forks and confines the helper, which exits when this process does. */
int helper_new(sd_event *event, struct helper_chore chore, struct helper **out);
void helper_free(struct helper *helper);
DEFINE_AUTO(struct helper *, helper_free)

pid_t helper_pid(const struct helper *helper);
bool helper_is_running(const struct helper *helper);
/* Never waits: -EAGAIN if the helper is too far behind. */
int helper_ask(struct helper *helper, const struct helper_request *request, int fd);
