/* Numbers and text as people read them on a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/human.h"

/* Local time for Unix seconds, with the date unless it is today; other clocks' seconds stay as they are. */
struct word human_time(double seconds, int decimals);

bool locale_is_utf8(void);
/* The terminal columns that printable text takes. */
size_t text_width(const char *text);
/* Append at most `width` columns of printable text, with a mark where it was cut. */
void append_start(struct buffer *out, const char *text, size_t width);
void append_end(struct buffer *out, const char *text, size_t width);
/* The same, giving up parameters, template arguments and outer namespaces before the name itself. */
void append_function(struct buffer *out, const char *name, size_t width);
/* The columns that it takes where there is no limit: those of the whole name, unless that is long C++ or
 * Rust. */
size_t function_width(const char *name);
/* Appends words from `column` on, breaking lines at `width` and indenting the new ones. A huge word is cut.
 */
void append_wrapped(struct buffer *out, const char *text, size_t column, size_t indent, size_t width);
