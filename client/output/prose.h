/* The parts of an answer that are lines of text: totals, caveats and stacks. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* "932 faults, 0 major, 1.21ms, 0 lost"; nothing for an answer without totals.faults. */
void prose_append_totals(struct buffer *out, json_t *answer);
/* Prints them to standard error, for a format that has no place for them. */
void prose_warn(json_t *answer);
/* One frame, without a newline: its function, then its source or object. */
void prose_append_frame(struct buffer *out, json_t *frame, size_t width);
/* A line for each frame, after `indent` columns. */
void prose_append_stack(struct buffer *out, json_t *stack, size_t indent, size_t width);
/* Lines for what no column holds: the row's stacks and other lists of objects. */
void prose_append_details(struct buffer *out, json_t *columns, json_t *row, size_t width);
