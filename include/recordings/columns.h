/*
 * Columns give each field of a recording's events a place in one table. A first pass over the recording
 * learns which there are. Functions return a negative errno on failure.
 */
#pragma once

#include "recordings/event.h"

struct cell {
    uint32_t column;
    enum field_type type;
    const char *text;
};

struct columns;

int columns_new(struct columns **out);
void columns_free(struct columns *columns);
DEFINE_AUTO(struct columns *, columns_free)

/*
 * The event's cells, which last until the next call and as long as `fields`. Arrays are padded with 0 to the
 * longest that was seen with `learn` set. Returns their number, or -E2BIG past FIELDS_MAX columns.
 */
int columns_spread(struct columns *columns, struct slice event, const struct fields *fields, bool learn,
                   const struct cell **out);

/* Columns are numbered from 1. */
uint32_t columns_count(const struct columns *columns);
const char *columns_name(const struct columns *columns, uint32_t column);
/* Their numbers in order of first appearance, with an array's elements together. The caller frees it. */
uint32_t *columns_in_order(const struct columns *columns);
