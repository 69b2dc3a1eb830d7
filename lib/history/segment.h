/*
 * A segment's bytes: one zstd frame with a checksum, which holds the profile as columns (columns.h) or, if
 * version 1 wrote it, as a snapshot. The functions return 0 or a negative errno, -EBADMSG for damage.
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Folds `*profile` until it packs into `most` bytes, or can fold no further. */
int segment_pack(struct profile **profile, size_t most, int64_t bucket_ns, struct buffer *packed);
/* Merges the segment into `profile`. */
int segment_unpack(const struct buffer *packed, struct profile *profile);
/* Checks only the checksum. */
int segment_verify(const struct buffer *packed);
/* Returns `cover`, widened to everything that the profile counts by time. */
struct span segment_events(const struct profile *profile, struct span cover);
