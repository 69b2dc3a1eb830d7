/* `--format kona`: the report that Kona's and Eden's analysis scripts read. */
#pragma once

#include "model/profile.h"
#include "query/query.h"

#include <stdio.h>

/* Groups by backtrace and kind, or by address and kind if the query groups by `ip`. `with_code` adds lines.
 */
int kona_report_write(FILE *out, struct profile *profile, const struct query *query, bool with_code,
                      struct error *error);
