/*
 * A pin is a file that the helper holds open for the workers, so that it can be read after its process has
 * exited or deleted it. Files are located on a pool of threads, because a filesystem may hang any of them.
 * The functions that can fail return 0 or a negative errno.
 */
#pragma once

#include "helper/protocol.h"

struct pins;

/* They live as long as the helper: a hung thread may still refer to them. */
int pins_new(struct pins **out);
/*
 * Starts to locate the request's file. `copy` stands in for it if it is gone, or is -1. A worker that asks
 * for a pin that could not be added gets -ENOENT.
 */
int pins_add(struct pins *pins, const struct helper_request *request, int copy);
void pins_remove(struct pins *pins, uint32_t id);
/* Answers a worker's requests on `socket`, which it takes, from a new thread. */
int pins_serve(struct pins *pins, int socket);
