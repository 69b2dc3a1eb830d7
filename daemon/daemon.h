/* Starts the daemon's parts in order, drops its privileges and runs its one event loop. */
#pragma once

#include "options.h"

/* Returns when it is told to stop. */
int daemon_run(const struct options *options, struct error *error);
