/* CSV that is harmless in a terminal and in a spreadsheet. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Appends one cell, without a separator. */
void csv_append_cell(struct buffer *out, json_t *value);
/* Appends the row's line, or the header if `row` is NULL. */
void csv_append_line(struct buffer *out, json_t *columns, json_t *row);
