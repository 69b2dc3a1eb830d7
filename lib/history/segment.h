/* A segment's bytes: a snapshot in one zstd frame, with a checksum. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Folds `*profile` until it packs into `most` bytes, or can fold no further. */
int segment_pack(struct profile **profile, size_t most, int64_t bucket_ns, struct buffer *packed);
int segment_unpack(const struct buffer *packed, struct profile *profile);
int segment_verify(const struct buffer *packed);
/* `cover`, widened to everything that the profile counts by time. */
struct span segment_events(const struct profile *profile, struct span cover);

static inline struct span span_union(struct span a, struct span b)
{
    return (struct span){MIN(a.first_ns, b.first_ns), MAX(a.last_ns, b.last_ns)};
}
