/* The time column of a fault CSV: Unix seconds, or whole microseconds since the start. */
#pragma once

#include "recordings/formats/fault_header.h"
#include "recordings/formats/format.h"

/* The unit in nanoseconds, for the whole file, from its first row's `cell`. Fails as csv_number() does. */
int fault_time_choose_unit(struct reading *reading, const struct fault_header *header, struct slice cell,
                           int64_t *out);
/* Also returns -ERANGE for a fraction of a microsecond. */
int fault_time_parse(struct slice cell, int64_t unit, int64_t *out_ns);
