/* Lays rows out in columns that fit a width; tables and the live view both use it. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

#define GRID_UNLIMITED SIZE_MAX

struct grid_options {
    size_t width;
    bool verbatim;             /* keep the columns' names, order and values */
    const struct query *query; /* its keys and its order are never left out; may be NULL */
};

struct grid;

/* Sizes `columns` (names) for `rows`. Fields that hold lists of objects get no column. */
int grid_new(json_t *columns, json_t *rows, struct grid_options options, struct grid **out);
void grid_free(struct grid *grid);
DEFINE_AUTO(struct grid *, grid_free)

/* Each appends one line, without its newline. */
void grid_append_titles(struct grid *grid, struct buffer *out);
void grid_append_row(struct grid *grid, json_t *row, struct buffer *out);
