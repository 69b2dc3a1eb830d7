/* Cells of delimited text, and numbers as spreadsheets write them. */
#pragma once

#include "recordings/input/scan.h"

/*
 * Splits `line` in place into cells without quotes or outer blanks, each followed by a NUL. Stores the first
 * `most` and returns how many there are, or -EINVAL if a quote is left open.
 */
int csv_split(char *line, char separator, struct slice *cells, size_t most);

/*
 * The value of a cell times ten to the `scale`, rounded down; `whole` is false if it was written with a
 * fraction other than zeros. Takes a decimal comma, thousands separators and an exponent.
 * Returns -EDOM for a form such as "1,234" unless `prefer_fraction`, and -EINVAL for anything else.
 */
int csv_number(struct slice cell, int scale, bool prefer_fraction, uint64_t *out, bool *whole);
