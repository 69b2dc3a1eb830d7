/* Turns waiting events into one follower's replies. */
#pragma once

#include "serve/client.h"

struct event {
    struct single_fault single; /* of another event, only the thread, the time and the CPU */
    const char *name;
    json_t *fields; /* NULL for a fault */
};

/* Takes `events`, and also reports what the client has missed. */
void client_send_events(struct client *client, json_t *events);
void client_deliver(struct client *client, const struct event *events, size_t count);
