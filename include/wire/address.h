/* The daemon's socket address, and whose PIDs its two ends speak of. */
#pragma once

#include "base/error.h"

#include <sys/un.h>

int socket_address_of(const char *path, struct sockaddr_un *out, struct error *error);
/* The inode of this process's PID namespace; 0 without /proc. */
uint32_t own_pid_namespace(void);
