/* Adds names, lines and instructions to a profile from files that were not at hand when it was made. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

struct late_name_options {
    const char *sysroot; /* objects and debug files are under it, at their recorded paths */
    const char *binary;  /* one object, wherever it was recorded */
    bool debuginfod;     /* fetch from $DEBUGINFOD_URLS */
};

/*
 * A file is used only if it has the object's build ID or content hash; an object with neither goes by its
 * path. An option that cannot be used is an error. A file that does not match becomes a note in the profile.
 */
int late_names_add(struct profile *profile, const struct late_name_options *options, struct error *error);
