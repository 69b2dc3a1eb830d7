/* Checks, before anything is loaded, what would make loading fail obscurely. */
#pragma once

#include "options.h"

/* Privileges, BTF and --pid. */
int scope_check(const struct options *options, struct error *error);
bool scope_has_memory_on_v1(void);
/*
 * Opens a cgroup's folder, given as a path or as /proc/PID/cgroup names it. Returns the fd or a negative
 * errno. Sets `memory_cgroup_id` if it belongs to cgroup v1's memory controller, and to 0 for cgroup v2.
 */
int scope_open_cgroup(const char *path, uint64_t *memory_cgroup_id, struct error *error);
