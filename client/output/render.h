/*
 * Writes an answer as a table, JSON, JSON lines or CSV. An answer is an object with "columns" (the rows'
 * fields, in order) and "rows", and optionally "totals" ("lost" is always shown), "notes" (sentences) and
 * "row_count" (before the limit, which is the verb's to apply). JSON output keeps any other member too.
 */
#pragma once

#include "cli/call.h"

int render_answer(struct call *call, json_t *answer);

/* The same row by row, in bounded memory. No function takes over a reference. */
struct renderer;

/* `head` has "columns" and whatever else of the answer is known in advance. */
int renderer_open(struct call *call, json_t *head, struct renderer **out);
int renderer_row(struct renderer *renderer, json_t *row);
/* Shows the rows so far. A table sizes its columns by its first rows. */
int renderer_flush(struct renderer *renderer);
/* `tail` (may be NULL) has the rest of the answer. Only now does the file of -o appear. */
int renderer_finish(struct renderer *renderer, json_t *tail);
void renderer_free(struct renderer *renderer);
DEFINE_AUTO(struct renderer *, renderer_free)
