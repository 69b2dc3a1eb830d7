/* CSV that is harmless in a terminal and in a spreadsheet. */
#pragma once

#include "answer/answer.h"
#include "base/buffer.h"

/* Appends one cell, without a separator. */
void csv_append_text(struct buffer *out, const char *text);
/* Each appends a whole line, with the answer's columns. */
void csv_append_header(struct buffer *out, const struct answer *answer);
void csv_append_row(struct buffer *out, const struct answer *answer, const struct row *row);
