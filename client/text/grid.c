/* Chooses which columns to show and how wide. */
#include "text/grid.h"

#include "base/text.h"
#include "text/cells.h"
#include "text/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

/* Text is cut to this before any column is left out, and to LEAST_WIDTH after all that can be have been. */
#define FAIR_WIDTH 22
#define FAIR_PLAIN_WIDTH 30
#define LEAST_WIDTH 6
#define LONGEST_WORD 15
#define MOST_SLACK 6
#define DROP_ZEROS_FIRST 100

struct column {
    enum field_id field;
    enum value_type shape; /* the type of text as which it is shortened */
    unsigned drop_order;
    bool is_measure;
    char title[64];
    size_t natural; /* for all of its text */
    size_t brief;   /* without the folders of paths */
    size_t width;
    bool numeric;
};

struct grid {
    struct grid_options options;
    struct buffer cell;
    size_t gap;
    size_t count;
    struct column columns[];
};

static const char *cell_text(struct grid *grid, const struct column *column, const struct row *row)
{
    buffer_clear(&grid->cell);
    (grid->options.verbatim && row_knows(row, column->field) ? value_append : cell_append)(&grid->cell, row,
                                                                                           column->field);
    return grid->cell.data ?: "";
}

static void set_title(struct column *column, const char *name, bool verbatim)
{
    AUTO_BUFFER struct buffer title = {0};

    text_append_printable(&title, verbatim ? name : field_describe(column->field)->title ?: name);
    snprintf(column->title, sizeof(column->title), "%s", title.data ?: "");
    if (verbatim)
        return;
    if (ends_with(column->title, "_ns"))
        column->title[strlen(column->title) - strlen("_ns")] = '\0';
    for (char *c = column->title; *c; c++)
        *c = (char)(*c == '_' ? ' ' : toupper((unsigned char)*c));
}

static bool was_asked_for(const struct query *query, enum field_id field)
{
    const enum query_key *keys = NULL;
    size_t count = query ? query_keys(query, &keys) : 0;

    /* An address may be dropped: its function, which comes with it, says more. */
    for (size_t i = 0; i < count; i++)
        if (keys[i] != KEY_IP && key_field(keys[i]) == field)
            return true;
    return query && query_sort(query) == SORT_MAJOR && field == FIELD_MAJOR;
}

static size_t fair_width(const struct grid *grid, enum value_type type)
{
    if (type == VALUE_FUNCTION)
        return MAX(FAIR_WIDTH, grid->options.width / 5);
    return type == VALUE_TEXT ? FAIR_PLAIN_WIDTH : FAIR_WIDTH;
}

static bool is_zero_or_unknown(struct value value)
{
    if (type_is_number(value.type))
        return type_is_real(value.type) ? value.real == 0 : value.integer == 0;
    return value.type == VALUE_UNKNOWN;
}

/* Returns false for a column that is not worth showing. */
static bool measure(struct grid *grid, struct column *column, const struct row_list *rows)
{
    size_t shortest = 0;
    bool known = false, all_zero = true;

    column->natural = text_width(column->title);
    for (size_t i = 0; i < rows->count; i++) {
        struct value value = row_get(rows->items[i], column->field);
        const char *text = cell_text(grid, column, rows->items[i]);
        size_t width = column->shape == VALUE_FUNCTION ? function_width(text) : text_width(text);

        known |= value.type != VALUE_UNKNOWN;
        all_zero &= is_zero_or_unknown(value);
        column->numeric |= type_is_number(value.type);
        column->natural = MAX(column->natural, width);
        shortest = MAX(shortest, column->shape == VALUE_PATH ? text_width(path_basename(text)) : width);
    }
    column->brief = MAX(shortest, text_width(column->title));
    column->width = column->numeric ? column->brief : MIN(column->brief, fair_width(grid, column->shape));
    if (column->drop_order && all_zero)
        column->drop_order += DROP_ZEROS_FIRST;
    if (was_asked_for(grid->options.query, column->field)) {
        column->drop_order = 0;
        known = true;
    }
    return known || grid->options.verbatim || !rows->count;
}

/* Measures come first, in the order of their descriptors. */
static void insert_column(struct grid *grid, const struct column *column)
{
    size_t at = grid->count++;

    for (; column->is_measure && at &&
           (!grid->columns[at - 1].is_measure || grid->columns[at - 1].field > column->field);
         at--)
        grid->columns[at] = grid->columns[at - 1];
    grid->columns[at] = *column;
}

static void add_columns(struct grid *grid, const struct answer *answer, const struct row_list *rows)
{
    FIELDS_FOREACH (answer->columns, field) {
        const struct field_descriptor *descriptor =
            field_describe(grid->options.verbatim ? FIELD_NONE : *field);
        struct column column = {
            .field = *field,
            .shape = type_is_text(descriptor->type) ? descriptor->type : VALUE_TEXT,
            .drop_order = descriptor->drop_order,
            .is_measure = descriptor->is_measure,
        };

        set_title(&column, answer_field_name(answer, *field), grid->options.verbatim);
        if (!descriptor->is_hidden && !type_is_list(descriptor->type) && measure(grid, &column, rows))
            insert_column(grid, &column);
    }
}

static size_t total_width(const struct grid *grid)
{
    size_t total = 0;

    for (size_t i = 0; i < grid->count; i++)
        total += grid->columns[i].width + (i ? grid->gap : 0);
    return total;
}

static bool drop_a_column(struct grid *grid)
{
    struct column *worst = NULL;

    for (struct column *column = grid->columns; column < grid->columns + grid->count; column++)
        if (column->drop_order > (worst ? worst->drop_order : 0))
            worst = column;
    if (worst)
        memmove(worst, worst + 1, (grid->columns + --grid->count - worst) * sizeof(*worst));
    return worst;
}

static bool narrow_a_column(struct grid *grid)
{
    struct column *widest = NULL;

    for (struct column *column = grid->columns; column < grid->columns + grid->count; column++)
        if (!column->numeric && column->width > (widest ? widest->width : LEAST_WIDTH))
            widest = column;
    if (widest)
        widest->width--;
    return widest;
}

/* Shares spare room evenly among the columns of one type. */
static void widen_columns(struct grid *grid, enum value_type type)
{
    size_t total = total_width(grid), before = SIZE_MAX;

    while (total != before) {
        before = total;
        for (struct column *column = grid->columns; column < grid->columns + grid->count; column++) {
            if (column->shape == type && column->width < column->brief && total < grid->options.width) {
                column->width++;
                total++;
            }
        }
    }
}

/* Cutting a long name a little is better than losing a column; cutting a word is not. */
static size_t slack(const struct grid *grid)
{
    size_t spare = 0;

    for (const struct column *column = grid->columns; column < grid->columns + grid->count; column++)
        spare += column->numeric ? 0 : column->width - MIN(column->width, LONGEST_WORD);
    return MIN(spare, MOST_SLACK);
}

static void fit(struct grid *grid)
{
    grid->gap = grid->options.width < 100 ? 1 : 2;
    while (total_width(grid) - slack(grid) > grid->options.width && drop_a_column(grid))
        continue;
    while (total_width(grid) > grid->options.width && narrow_a_column(grid))
        continue;
    widen_columns(grid, VALUE_FUNCTION);
    widen_columns(grid, VALUE_TEXT);
    widen_columns(grid, VALUE_PATH);
    if (total_width(grid) + grid->count <= grid->options.width)
        grid->gap = 2;
    for (struct column *column = grid->columns; column < grid->columns + grid->count; column++)
        if (total_width(grid) - column->width + column->natural <= grid->options.width)
            column->width = column->natural;
}

int grid_new(const struct answer *answer, const struct row_list *rows, struct grid_options options,
             struct grid **out)
{
    struct grid *grid = calloc(1, sizeof(*grid) + answer->column_count * sizeof(struct column));

    if (!grid)
        return -ENOMEM;
    grid->options = options;
    add_columns(grid, answer, rows);
    fit(grid);
    *out = grid;
    return 0;
}

void grid_free(struct grid *grid)
{
    if (!grid)
        return;
    buffer_release(&grid->cell);
    free(grid);
}

static void append_cell(const struct grid *grid, const struct column *column, const char *text,
                        struct buffer *out)
{
    size_t start, width = text_width(text);
    bool may_cut = grid->options.width != GRID_UNLIMITED && !column->numeric;
    size_t padding = column->numeric && width < column->width ? column->width - width : 0;

    buffer_printf(out, "%*s", (int)((column == grid->columns ? 0 : grid->gap) + padding), "");
    start = out->size;
    if (column->shape == VALUE_FUNCTION)
        append_function(out, text, may_cut ? column->width : GRID_UNLIMITED);
    else if (!may_cut)
        buffer_append(out, text, strlen(text));
    else if (column->shape == VALUE_PATH)
        append_end(out, column->width < column->natural ? path_basename(text) : text, column->width);
    else
        append_start(out, text, column->width);
    width = out->data ? text_width(out->data + start) : 0;
    if (!column->numeric && width < column->width && column + 1 < grid->columns + grid->count)
        buffer_printf(out, "%*s", (int)(column->width - width), "");
}

void grid_append_titles(struct grid *grid, struct buffer *out)
{
    for (size_t i = 0; i < grid->count; i++)
        append_cell(grid, &grid->columns[i], grid->columns[i].title, out);
}

void grid_append_row(struct grid *grid, const struct row *row, struct buffer *out)
{
    for (size_t i = 0; i < grid->count; i++)
        append_cell(grid, &grid->columns[i], cell_text(grid, &grid->columns[i], row), out);
}
