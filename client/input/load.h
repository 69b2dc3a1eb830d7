/*
 * Loads a verb's profile from the daemon, from snapshots or from other tools' recordings. Functions that
 * return int give 0, or a negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"
#include "recordings/recording.h"
#include "wire/connection.h"

int call_connect(struct call *call, struct connection **out);

/* What to keep of a recording, beyond its counts. */
enum load_detail {
    LOAD_PAGES = 1,
    LOAD_TIMELINE = 2,
    LOAD_HYPERCALL_LOG = 4,
    LOAD_ONLY_FILE_PAGES = 8, /* of a snapshot, nothing else is needed, and time is short */
};

int call_recording_options(struct call *call, unsigned detail, struct recording_options *out);

/*
 * The FILEs named on the command line, merged, or else what the daemon holds. Only the daemon applies the
 * query's filters here, so the caller still has to.
 */
int load_profile(struct call *call, unsigned detail, struct profile **out);
/* The same for just these files. */
int load_files(struct call *call, char *const *paths, size_t count, unsigned detail, struct profile **out);
