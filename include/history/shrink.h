/* How history gives up detail to stay within a size. */
#pragma once

#include "model/profile.h"

/* Folds `*profile` to about `bytes` in memory, with time buckets of at least `bucket_ns`. Totals stay. */
int history_shrink(struct profile **profile, size_t bytes, int64_t bucket_ns);
