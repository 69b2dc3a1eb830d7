/* Checks, before anything is loaded, what would make loading fail obscurely. */
#pragma once

#include "options.h"

/* Privileges, BTF and --pid. */
int scope_check(const struct options *options, struct error *error);
/* Opens a cgroup v2 folder, given as a path or as /proc/PID/cgroup names it. Returns the fd. */
int scope_open_cgroup(const char *path, struct error *error);
