/*
 * faultd hears of a thread when it faults or gets a name. A running process may have threads that do neither,
 * and a gate must be able to tell them from a mistyped name.
 */
#pragma once

#include "base/table.h"
#include "model/profile.h"

/* Adds the present threads of `pid` and its descendants to `*threads`, which is made if it is NULL. */
int idle_threads_list(pid_t pid, struct table **threads);
/* Gives each a row of no untraced faults, as faultd does for a thread that gets a name. */
int idle_threads_add(const struct table *threads, struct profile *profile);
