/*
 * Answers about the memory that faulted, and about single faults. Each returns 0, -ENOMEM, or -ENODATA if the
 * profile's source never records what it needs.
 */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

/* Reads and writes for each mapping, split by the object whose code made them. */
int maps_answer(struct profile *profile, const struct query *query, struct answer **out);
/* Faulted pages in first-touch order. */
int pages_answer(struct profile *profile, const struct query *query, struct answer **out);
/* The memory that KVM guests touched, in the same order. */
int guest_pages_answer(struct profile *profile, const struct query *query, struct answer **out);
/* What was read into the page cache, and its use, for each file. */
int files_answer(struct profile *profile, const struct query *query, struct answer **out);
/* The slowest single faults. */
int slow_answer(struct profile *profile, const struct query *query, struct answer **out);
