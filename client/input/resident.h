/*
 * What `resident` and `diff --resident` share: the option --at, and their refusals. These return 0, or a
 * negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"
#include "query/resident.h"

#define AT_OPTION \
    { \
        "at", 0, "WHEN", "end (default: now, or just before an exit), peak, or a time as for --until" \
    }

/* Checks the query, and ends its window at the time of --at. */
int call_resident_moment(struct call *call, enum resident_moment *out);
/* `name` is that of the profile's file, or NULL for the daemon. */
int call_resident(struct call *call, struct profile *profile, const char *name, enum resident_moment moment,
                  struct resident **out);
