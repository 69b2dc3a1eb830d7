/* Writing snapshots. */
#pragma once

#include "cli/call.h"

/* The work of `snapshot` and `merge`: the daemon's profile, or the FILEs', goes to the file of -o. */
int save_input(struct call *call);
