/*
 * Writes a guest's calls as Chrome trace JSON. Returns 0, or a negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"
#include "hypercalls/calls.h"

/* Writes the first `count` calls. */
int timeline_write(struct call *call, const struct profile *profile, const struct guest_calls *calls,
                   size_t count);
