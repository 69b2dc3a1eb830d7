/* A small profile whose every answer is known, and short ways to ask it. */
#pragma once

#include "as_json.h"
#include "query/report.h"
#include "unit.h"

/* sample.c has its rows. Each count is a power of two, so a total tells which rows passed. */
struct profile *sample_profile(void);
/* A frame in `path`, whose functions are separated by '|', innermost first; NULL for an unnamed one. */
uint32_t add_frame(struct profile *profile, const char *path, uint64_t offset, const char *functions);

/* `options` is "name=value name=value". */
struct query *query_of(const char *options);
json_t *ask(struct profile *profile, const char *options);
uint64_t total_of(json_t *report, const char *field);

/* `expected` has these comma-separated fields of each row: "a 1; b 2". A stack is shown as "inner<outer". */
void assert_rows(struct profile *profile, const char *options, const char *fields, const char *expected);
