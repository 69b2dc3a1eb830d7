/* Shows PIDs as a caller's PID namespace sees them. */
#pragma once

#include "model/profile.h"

/* Rewrites every pid and tid; one that `wanted` cannot see becomes 0. `own` is the daemon's namespace. */
void profile_translate_pids(struct profile *profile, uint32_t own, uint32_t wanted);
