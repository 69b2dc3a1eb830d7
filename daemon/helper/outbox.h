/*
 * An outbox sends packets in order without ever waiting, and queues those for which the socket has no room. A
 * socket large enough for a burst would need CAP_NET_ADMIN. The functions return 0 or a negative errno.
 */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

struct outbox;

/* `socket` stays the caller's. */
int outbox_new(sd_event *event, int socket, struct outbox **out);
void outbox_free(struct outbox *outbox);

/* As packet_send(). Returns -EAGAIN if it already holds too much. Some room is kept for what `is_vital`. */
int outbox_send(struct outbox *outbox, const void *data, size_t size, int fd, bool is_vital);
