/* Turns a profile into findings, ranked by time lost, each with its evidence, a fix and the fix's price. */
#pragma once

#include "model/profile.h"
#include "query/query.h"

/*
 * An answer as output/render.h takes it. Its notes say why nothing was found, and what the profile lacks.
 * Returns -ENODATA if no fault has a time and a cause.
 */
int explain_to_json(struct profile *profile, const struct query *query, json_t **out);
