/* A faultd of our own, on a socket that nobody else can reach. It ends when we do, however we end. */
#pragma once

#include "base/error.h"

struct private_daemon;

/* Returns once it is recording, or -EINVAL if it refuses `options`, which end with NULL. */
int private_daemon_start(const char *const *options, struct private_daemon **out, struct error *error);
const char *private_daemon_socket(const struct private_daemon *daemon);
void private_daemon_free(struct private_daemon *daemon);
DEFINE_AUTO(struct private_daemon *, private_daemon_free)
