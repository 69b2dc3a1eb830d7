/* Views of the data side of faults. Each returns -ENODATA if the profile's source never records what it
 * needs. */
#pragma once

#include "model/profile.h"
#include "query/query.h"

/* Reads and writes for each mapping, split by the object whose code made them. */
int maps_to_json(struct profile *profile, const struct query *query, json_t **out);
/* Faulted pages in first-touch order. */
int pages_to_json(struct profile *profile, const struct query *query, json_t **out);
/* The slowest single faults. */
int slow_to_json(struct profile *profile, const struct query *query, json_t **out);
