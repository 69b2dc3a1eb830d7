/* The state directory, which one daemon has to itself. */
#pragma once

#include "base/error.h"

/* Makes it if need be, and gives a descriptor that holds its lock. */
int state_directory_open(const char *path, int *out, struct error *error);
