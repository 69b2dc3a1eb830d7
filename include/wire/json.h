/*
 * Queries and answers as JSON, the form that the socket and --format json share. A function that returns
 * json_t gives a new reference, or NULL for lack of memory; the others return 0 or a negative errno.
 */
#pragma once

#include "answer/answer.h"
#include "query/query.h"

#include <jansson.h>

DEFINE_AUTO(json_t *, json_decref)

/* 16 digits keep the microseconds of a Unix time, and print 45.06 as it is. */
#define JSON_DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(16))

json_t *json_text_or_null(const char *text);
json_t *json_hex(uint64_t value);
/* Stops at the largest integer that JSON readers hold. */
json_t *json_count(uint64_t value);
json_t *json_seconds(int64_t ns);
json_t *strings_to_json(const struct string_list *list);

/* Ages such as "10m" are already absolute in it. */
json_t *query_to_json(const struct query *query);
int query_from_json(json_t *json, struct query **out, struct error *error);

/* One value of the row; null if it is not known. */
json_t *field_to_json(const struct row *row, enum field_id field);
/* `answer` names the row's foreign fields, and may be NULL. */
json_t *row_to_json(const struct answer *answer, const struct row *row);
json_t *rows_to_json(const struct answer *answer, const struct row_list *rows);
/* All of the answer but its rows. */
json_t *answer_head_to_json(const struct answer *answer);
json_t *answer_to_json(const struct answer *answer);
/* Leaves out the fields that this release does not know. A value of the wrong type is unknown. */
int answer_from_json(json_t *json, struct answer **out);
