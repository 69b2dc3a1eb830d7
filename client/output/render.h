/*
 * Writes an answer's rows in the call's format, to the call's destination. Functions return 0, or a negative
 * errno with the call's error set.
 */
#pragma once

#include "answer/answer.h"
#include "cli/call.h"

int render_answer(struct call *call, const struct answer *answer);
/* Prints the answer's losses and notes to standard error, for a format that has no place for them. */
void warn_of_caveats(const struct answer *answer);

/* Does the same row by row, in bounded memory. */
struct renderer;

/* `head` is the answer without its rows, and must outlive the renderer. */
int renderer_open(struct call *call, const struct answer *head, struct renderer **out);
/* Takes over the reference. */
int renderer_add_row(struct renderer *renderer, struct row *row);
/* Shows the rows so far. A table sizes its columns by its first rows. */
int renderer_flush(struct renderer *renderer);
/* Only now does the file of -o appear. */
int renderer_finish(struct renderer *renderer);
void renderer_free(struct renderer *renderer);
DEFINE_AUTO(struct renderer *, renderer_free)
