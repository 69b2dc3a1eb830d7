/* Starts the daemon's parts in order, drops its privileges and runs its one event loop. */
#pragma once

#include "options.h"

/* Returns when it is told to stop. A reload changes `options`. */
int daemon_run(struct options *options, struct error *error);
