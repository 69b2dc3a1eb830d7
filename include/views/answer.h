/* What every view's answer shares with a report: totals, window and notes. */
#pragma once

#include "model/profile.h"
#include "query/query.h"

/* The same filters and order under another grouping, with neither `per` nor a limit. */
int query_regroup(const struct query *query, const char *by, struct query **out);
int query_set_limit(struct query *query, size_t limit);

/* An answer without rows yet. `columns` has commas between the names. */
int answer_new(struct profile *profile, const struct query *query, const char *columns, json_t **out);
void answer_set_columns(json_t *answer, const char *columns);
void answer_add_note(json_t *answer, const char *format, ...) PRINTF_LIKE(2);
/* Adds the members of `extra` (may be NULL); its "notes" join the answer's. */
void answer_add_extra(json_t *answer, json_t *extra);
/* Sets "row_count" to `count`, and returns how many of those rows the query's limit lets through. */
size_t answer_limit(json_t *answer, const struct query *query, size_t count);
/* Takes over `row`. */
int answer_add_row(json_t *answer, json_t *row);
/* What a reader must know to trust the answer, as an array of sentences: losses, then notes. */
json_t *answer_caveats(json_t *answer);
