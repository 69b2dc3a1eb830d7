/*
 * Finds what a growing profile has gained since the last call, so that history saves each count once. Between
 * calls the profile's rows must keep their ids, and their sums may only grow. The functions return 0 or
 * -ENOMEM.
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Zeroed, it has seen nothing. */
struct changes {
    struct buffer seen[TABLE_COUNT];
    int64_t looked_ns;
};

/*
 * Merges into `gains` the growth of every count, and the processes, files and places that are new or
 * better known. Slow faults, the hypercall log, notes and sources are left out: they count nothing.
 */
int changes_take(struct changes *changes, const struct profile *profile, struct profile *gains,
                 int64_t now_ns);
/* Marks everything as seen, as is needed after a fold has given the rows new ids. */
int changes_skip(struct changes *changes, const struct profile *profile);
void changes_release(struct changes *changes);
