/* The daemon's socket file: taken only if no other daemon has it, and removed afterwards.
 * Functions that can fail return 0 or a negative errno. */
#pragma once

#include "base/error.h"

struct listener;

/* Fails if another daemon listens at `path`, or something that is not a socket is there. */
int listener_check(const char *path, struct error *error);
int listener_new(const char *path, struct listener **out, struct error *error);
void listener_free(struct listener *listener);

int listener_fd(const struct listener *listener);
