/* The outcome of `try`: as rows, and as text for people. */
#pragma once

#include "answer/answer.h"
#include "base/buffer.h"
#include "try/trial.h"

/* Adds a row for each trial but the first, which has no setting, and puts the best first. */
int results_add_rows(struct answer *answer, const struct trial *trials, size_t count, size_t runs);
/* The words from `assignments` up to `command` are those that the user gave to `env` before it. */
void results_append_text(struct buffer *out, const struct answer *answer, char *const *assignments,
                         char *const *command, size_t width);
