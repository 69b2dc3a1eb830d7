/* The files that the helper holds for the workers. Each is located on a thread of its own, which may hang. */
#pragma once

#include "helper/protocol.h"

struct pins;

/* They live as long as the helper: a hung thread may still refer to them. */
int pins_new(struct pins **out);
void pins_add(struct pins *pins, const struct helper_request *request);
void pins_remove(struct pins *pins, uint32_t id);
/* Answers a worker's requests on `socket`, which it takes, from a new thread. */
int pins_serve(struct pins *pins, int socket);
