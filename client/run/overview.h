/* What `run` prints by default: whether faults matter, the top findings, a short table and where to go next.
 */
#pragma once

#include "cli/call.h"

/* False if the user asked for rows, by naming a grouping or a format. */
bool overview_is_wanted(const struct call *call);
/* The notes of `extra` come last. Returns 0, or a negative errno. */
int overview_print(struct call *call, struct profile *profile, const struct answer *extra, bool gate_failed);
