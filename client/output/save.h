/*
 * Writes a verb's input as a snapshot. Returns 0, or a negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"

/* The work of `snapshot` and `merge`: the daemon's profile, or the FILEs', goes to the file of -o. */
int save_input(struct call *call);
