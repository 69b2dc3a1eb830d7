/* A finding in words, as `explain` and `run` show it: a heading, then paragraphs with labels. */
#pragma once

#include "answer/row.h"
#include "base/buffer.h"

#define PARAGRAPH_INDENT 3

struct paragraphs {
    struct buffer text;
    size_t column; /* at which the text starts, after its label */
    size_t width;
};

void paragraph_start(struct paragraphs *out, const char *label);
/* Makes `text` printable, and wraps it. Appends nothing for NULL. */
void paragraph_append(struct paragraphs *out, const char *label, const char *text);

/* "1. allocator-churn in frames (2555): 674ms in 294,490 faults, 57% of its time", as a line. */
void finding_append_heading(struct paragraphs *out, size_t rank, const struct row *finding);
/* The advice, its settings and what it should save. */
void finding_append_fix(struct paragraphs *out, const struct row *finding);
/* The rate and the time left, of a finding or of an item of "growing". */
void finding_append_growth(struct buffer *line, const struct row *finding);
