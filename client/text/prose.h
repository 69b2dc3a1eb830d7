/* The parts of an answer that are lines of text and not columns: totals and stacks. */
#pragma once

#include "answer/answer.h"
#include "base/buffer.h"

/* "932 faults, 0 major, 1.21ms, 0 lost", or a diff's change; nothing for other answers. */
void prose_append_totals(struct buffer *out, const struct answer *answer);
/* One frame, without a newline: its function, then its source or object. */
void prose_append_frame(struct buffer *out, const struct row *frame, size_t width);
/* Lines for what no column holds: the row's stacks and other lists. */
void prose_append_details(struct buffer *out, const enum field_id *columns, const struct row *row,
                          size_t width);
