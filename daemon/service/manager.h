/* What faultd tells systemd and takes from it: the socket, readiness, the status line and the watchdog.
 * Without a service manager, only its log messages remain. Functions that can fail return 0 or a negative
 * errno. */
#pragma once

#include "serve/server.h"

struct manager;

/* Sets `fd` to the listening socket that systemd passed, or to -1. */
int manager_take_socket(int *fd, struct error *error);

/* Reports readiness at once. `service` must last. `give_up` is called if only a restart can bring a lost
 * part back, and someone will make it. */
int manager_new(sd_event *event, const struct service *service, void (*give_up)(void *context), void *context,
                struct manager **out);
void manager_free(struct manager *manager);

void manager_reloading(void);
/* `warning`, or NULL, stays in the status line until the next reload. */
void manager_reloaded(struct manager *manager, const char *warning);
void manager_stopping(struct manager *manager);
