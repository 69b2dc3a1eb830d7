/* Compares two profiles by names, so that load addresses and rebuilds make no difference. */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"
#include "query/resident.h"

/*
 * Rows have the query's keys, and its order's measure as "before", "after" and "delta", the largest change
 * first. Returns -ENODATA if a profile lacks that measure.
 */
int diff_answer(struct profile *before, struct profile *after, const struct query *query,
                struct answer **out);

/* The same for resident bytes. Both must have the same query. */
int diff_resident(struct resident *before, struct resident *after, struct answer **out);

/* The length of a function's name without what a compiler adds: ".isra.0", " [clone .cold]", a Rust hash. */
size_t function_stem_length(const char *name);
