/* Turns a profile into findings, ranked by time lost, each with its evidence, a fix and the fix's price. */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

/* How the note starts which says that there is nothing to gain. */
#define NEGLIGIBLE_NOTE "the cost of faults is negligible"

/*
 * One row for each finding. The notes say why nothing was found, and what the profile lacks.
 * Returns -ENODATA if no fault has a time and a cause.
 */
int explain_answer(struct profile *profile, const struct query *query, struct answer **out);
