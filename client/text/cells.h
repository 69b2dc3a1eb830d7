/* A cell is one field of a row as text. These functions append only what is safe to print on a terminal. */
#pragma once

#include "answer/row.h"
#include "base/buffer.h"

#define ESTIMATE_LEGEND "~ marks an estimate"

/* For people: numbers with their units, "~" before an estimate, and "-" for what is not known. */
void cell_append(struct buffer *out, const struct row *row, enum field_id field);
/* For programs: exact numbers, nothing for what is not known, and a stack's functions between bars. */
void value_append(struct buffer *out, const struct row *row, enum field_id field);
/* A number as cell_append() writes it, without the mark. */
void number_append(struct buffer *out, struct value value);

static inline const char *estimate_mark(const struct row *row, enum field_id field)
{
    return row_is_estimate(row, field) ? "~" : "";
}
