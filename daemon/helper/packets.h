/* Messages between faultd's own processes: one packet each, with at most one descriptor. */
#pragma once

#include "base/macros.h"

/* Returns 0 or a negative errno. `fd` is -1 for none, and stays open. */
int packet_send(int socket, const void *data, size_t size, int fd, int flags);
/* Returns the size, 0 once the other end has gone, or a negative errno. `fd` is set to -1 for none. */
ssize_t packet_receive(int socket, void *data, size_t size, int *fd);
int packet_socket_pair(int *ours, int *theirs);
