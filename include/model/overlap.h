/* Two files from one run of faultd may hold the same faults. Adding them up must count those once. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

/*
 * Adds all of `from`, the file `name`, to `to`. Returns 0 or a negative errno. It is -EEXIST, with `error`
 * set, if each has faults of one process at one time that the other seems to lack: they may be the same
 * faults at another level of detail. `to` is then of no use.
 */
int profile_add_once(struct profile *to, const struct profile *from, const char *name, struct error *error);
