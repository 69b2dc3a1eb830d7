/*
 * A grid lays rows out in columns that fit a width. Tables and top both use it.
 */
#pragma once

#include "answer/answer.h"
#include "base/buffer.h"
#include "query/query.h"

#define GRID_UNLIMITED SIZE_MAX

struct grid_options {
    size_t width;
    bool verbatim;             /* keep the columns' names, order and values */
    const struct query *query; /* its keys and its order are never left out; may be NULL */
};

struct grid;

/* Sizes the answer's columns for `rows`. Lists and stacks get no column. Returns 0 or -ENOMEM. */
int grid_new(const struct answer *answer, const struct row_list *rows, struct grid_options options,
             struct grid **out);
void grid_free(struct grid *grid);
DEFINE_AUTO(struct grid *, grid_free)

/* Each appends one line, without its newline. */
void grid_append_titles(struct grid *grid, struct buffer *out);
void grid_append_row(struct grid *grid, const struct row *row, struct buffer *out);
