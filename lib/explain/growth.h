/* The finding `growth`. It is about memory that stays, not time that is lost, so it has no rule. */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

/* Adds a row for each growing process, the most urgent first. Returns 0 or -ENOMEM. */
int growth_add_findings(struct profile *profile, const struct query *query, struct row_list *rows);
