/*
 * The daemon's large replies. They are written piece by piece to a stream, so that none is held in memory
 * whole. Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "model/loader.h"
#include "wire/json.h"

#include <stdio.h>

/* Each stops with -EFBIG once `stream` refuses a write. */
int reply_with_report(FILE *stream, struct profile *profile, const struct query *query);
int reply_with_profile(FILE *stream, const struct profile *profile);
/* The reply to Reports: each report in turn, from index 0, and then its end. */
int reply_add_report(FILE *stream, size_t index, struct profile *profile, const struct query *query);
int reply_end_reports(FILE *stream, int64_t cpu_ns);

/* Adds the rows in one of reply_with_profile()'s replies. Tables and columns that it does not know are
 * skipped. */
int load_profile_reply(struct loader *loader, json_t *reply);
