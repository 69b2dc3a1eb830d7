/* How history gives up detail to stay within a size. */
#pragma once

#include "model/profile.h"

/*
 * Replaces `*profile` by one of about `bytes` in memory, with the same totals and time buckets of at least
 * `bucket_ns`. Does nothing if it is so already. Returns 0 or -ENOMEM.
 */
int history_shrink(struct profile **profile, size_t bytes, int64_t bucket_ns);
