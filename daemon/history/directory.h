/* The state directory, which one daemon has to itself. */
#pragma once

#include "base/error.h"

/* Makes it if need be. Returns 0, with a descriptor that holds its lock in `out`, or a negative errno. */
int state_directory_open(const char *path, int *out, struct error *error);
