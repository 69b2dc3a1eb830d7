/* The model's values as JSON: what is not known is null. */
#pragma once

#include "model/profile.h"

#include <jansson.h>

json_t *json_text_or_null(const char *text);
json_t *json_profile_text(const struct profile *profile, text_id text);
json_t *json_id_or_null(uint32_t id);
json_t *json_hex(uint64_t value);
json_t *json_ip(const struct profile *profile, uint32_t frame);
/* Stops at the largest integer that JSON readers hold. */
json_t *json_count(uint64_t value);
json_t *json_seconds(int64_t ns);
/* `part` of `whole`, to two decimals. */
json_t *json_percent(uint64_t part, uint64_t whole);

/* Whether the row's "estimated" lists the field. */
bool json_is_estimate(json_t *row, const char *field);

/* Sets "pid", "comm" and "started". */
void json_set_process(json_t *row, const struct profile *profile, uint32_t process);
/* The profile's notes, as an array. */
json_t *json_notes(const struct profile *profile);

/* How we write JSON: 16 digits keep microseconds in a Unix time and print 45.06 as it is. */
#define JSON_DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(16))
