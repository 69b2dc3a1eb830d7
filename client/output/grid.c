/* Chooses which columns to show and how wide. */
#include "output/grid.h"

#include "base/text.h"
#include "output/cells.h"
#include "output/words.h"
#include "query/query.h"

#include <ctype.h>
#include <errno.h>

/* Text is cut to this before any column is left out, and to LEAST_WIDTH after all that can be have been. */
#define FAIR_WIDTH 22
#define FAIR_PLAIN_WIDTH 30
#define LEAST_WIDTH 6
#define LONGEST_WORD 15
#define MOST_SLACK 6

struct column {
    struct cell_style style;
    char title[64];
    size_t natural; /* for all of its text */
    size_t brief;   /* without the folders of paths */
    size_t width;
    bool numeric;
};

struct grid {
    struct grid_options options;
    json_t *names;
    struct buffer cell;
    size_t gap;
    size_t count;
    struct column columns[];
};

static const char *cell_text(struct grid *grid, const struct column *column, json_t *row)
{
    buffer_clear(&grid->cell);
    cell_append(&grid->cell, &column->style, row);
    return grid->cell.data ?: "";
}

static void set_title(struct column *column, bool verbatim)
{
    AUTO_BUFFER struct buffer title = {0};

    text_append_printable(&title, column->style.title ?: column->style.field);
    snprintf(column->title, sizeof(column->title), "%s", title.data ?: "");
    if (verbatim)
        return;
    if (ends_with(column->title, "_ns"))
        column->title[strlen(column->title) - strlen("_ns")] = '\0';
    for (char *c = column->title; *c; c++)
        *c = (char)(*c == '_' ? ' ' : toupper((unsigned char)*c));
}

static bool was_asked_for(const struct query *query, const char *field)
{
    const enum query_key *keys = NULL;
    size_t count = query ? query_keys(query, &keys) : 0;

    /* An address is told by its function, which comes with it. */
    for (size_t i = 0; i < count; i++)
        if (keys[i] != KEY_IP && streq(query_key_name(keys[i]), field))
            return true;
    return query && query_sort(query) == SORT_MAJOR && streq(field, "major");
}

static size_t fair_width(const struct grid *grid, enum cell_type type)
{
    if (type == CELL_FUNCTION)
        return MAX(FAIR_WIDTH, grid->options.width / 5);
    return type == CELL_PLAIN ? FAIR_PLAIN_WIDTH : FAIR_WIDTH;
}

/* Returns false for a column that is not worth showing. */
static bool measure(struct grid *grid, struct column *column, json_t *rows)
{
    size_t index, shortest = 0;
    bool known = false, told = false;
    json_t *row;

    column->natural = text_width(column->title);
    json_array_foreach (rows, index, row) {
        json_t *value = json_object_get(row, column->style.field);

        if (json_is_object(json_array_get(value, 0)))
            return false;

        const char *text = cell_text(grid, column, row);
        known |= has_field(row, column->style.field) && !json_is_array(value);
        told |= json_is_string(value) || json_number_value(value) != 0;
        column->numeric |= json_is_number(value);
        column->natural = MAX(column->natural, text_width(text));
        shortest = MAX(shortest, text_width(column->style.type == CELL_PATH ? path_basename(text) : text));
    }
    column->brief = MAX(shortest, text_width(column->title));
    column->width =
        column->numeric ? column->brief : MIN(column->brief, fair_width(grid, column->style.type));
    /* A column of zeros gives way to any other. */
    if (column->style.spare && !told)
        column->style.spare += 100;
    if (was_asked_for(grid->options.query, column->style.field)) {
        column->style.spare = 0;
        known |= !streq(column->style.field, "stack") && !streq(column->style.field, "released_by");
    }
    return known || grid->options.verbatim || !json_array_size(rows);
}

static void insert_column(struct grid *grid, const struct column *column)
{
    unsigned leads = column->style.leads;
    size_t at = grid->count++;

    for (; leads && at && (grid->columns[at - 1].style.leads ?: UINT_MAX) > leads; at--)
        grid->columns[at] = grid->columns[at - 1];
    grid->columns[at] = *column;
}

static void add_columns(struct grid *grid, json_t *rows)
{
    size_t index;
    json_t *name;

    json_array_foreach (grid->names, index, name) {
        struct column column = {.style.field = json_string_value(name) ?: ""};

        if (!grid->options.verbatim)
            column.style = cell_style_of(column.style.field);
        set_title(&column, grid->options.verbatim);
        if (column.style.type != CELL_HIDDEN && measure(grid, &column, rows))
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
        if (column->style.spare > (worst ? worst->style.spare : 0))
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
static void widen_columns(struct grid *grid, enum cell_type type)
{
    size_t total = total_width(grid), before = SIZE_MAX;

    while (total != before) {
        before = total;
        for (struct column *column = grid->columns; column < grid->columns + grid->count; column++) {
            if (column->style.type == type && column->width < column->brief && total < grid->options.width) {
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
    widen_columns(grid, CELL_FUNCTION);
    widen_columns(grid, CELL_PLAIN);
    widen_columns(grid, CELL_PATH);
    if (total_width(grid) + grid->count <= grid->options.width)
        grid->gap = 2;
    for (struct column *column = grid->columns; column < grid->columns + grid->count; column++)
        if (total_width(grid) - column->width + column->natural <= grid->options.width)
            column->width = column->natural;
}

int grid_new(json_t *columns, json_t *rows, struct grid_options options, struct grid **out)
{
    struct grid *grid = calloc(1, sizeof(*grid) + json_array_size(columns) * sizeof(struct column));

    if (!grid)
        return -ENOMEM;
    grid->options = options;
    grid->names = json_incref(columns);
    add_columns(grid, rows);
    fit(grid);
    *out = grid;
    return 0;
}

void grid_free(struct grid *grid)
{
    if (!grid)
        return;
    json_decref(grid->names);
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
    if (!may_cut)
        buffer_append(out, text, strlen(text));
    else if (column->style.type == CELL_FUNCTION)
        append_function(out, text, column->width);
    else if (column->style.type == CELL_PATH)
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

void grid_append_row(struct grid *grid, json_t *row, struct buffer *out)
{
    for (size_t i = 0; i < grid->count; i++)
        append_cell(grid, &grid->columns[i], cell_text(grid, &grid->columns[i], row), out);
}
