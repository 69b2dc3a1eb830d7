#include "recordings/columns.h"

#include "base/table.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <xxhash.h>

#define MAX_ARRAYS (1u << 20)
#define MAX_NAME_LENGTH 256

struct column {
    uint64_t name_hash;
    /* end of key */
    uint64_t last_row;
    uint32_t name;  /* an offset in `names` */
    uint32_t group; /* its array's first column, or itself */
};

struct array {
    uint64_t hash; /* of the event's name and the field's */
    /* end of key */
    int32_t length;
};

struct columns {
    struct table *columns;
    struct table *arrays;
    struct buffer names;
    struct buffer cells;
    uint64_t row;
};

int columns_new(struct columns **out)
{
    AUTO(columns_free) struct columns *columns = calloc(1, sizeof(*columns));

    if (!columns || table_new(sizeof(struct column), sizeof(uint64_t), FIELDS_MAX, &columns->columns) < 0 ||
        table_new(sizeof(struct array), sizeof(uint64_t), MAX_ARRAYS, &columns->arrays) < 0)
        return -ENOMEM;
    *out = TAKE(columns);
    return 0;
}

void columns_free(struct columns *columns)
{
    if (!columns)
        return;
    table_free(columns->columns);
    table_free(columns->arrays);
    buffer_release(&columns->names);
    buffer_release(&columns->cells);
    free(columns);
}

uint32_t columns_count(const struct columns *columns)
{
    return table_count(columns->columns);
}

static struct column *column_at(const struct columns *columns, uint32_t column)
{
    return table_row(columns->columns, column);
}

const char *columns_name(const struct columns *columns, uint32_t column)
{
    return columns->names.data + column_at(columns, column)->name;
}

static bool is_reserved(const char *name)
{
    return streq(name, "event") || streq(name, "Time") || streq(name, "__comm") || streq(name, "__pid") ||
           streq(name, "__tgid") || streq(name, "__cpu");
}

/* Returns 1 if the column is free in this row. */
static int claim_column(struct columns *columns, const char *name, uint32_t group, uint32_t *id)
{
    uint64_t hash = XXH3_64bits(name, strlen(name));
    int r = table_intern(columns->columns, &hash, id);

    if (r < 0)
        return r == -ENOSPC ? -E2BIG : r;
    struct column *column = column_at(columns, *id);
    if (r > 0) {
        column->name = (uint32_t)columns->names.size;
        column->group = group ?: *id;
        text_append_valid(&columns->names, name, strlen(name));
        buffer_append(&columns->names, "", 1);
    }
    bool is_free = column->last_row != columns->row;
    column->last_row = columns->row;
    return columns->names.error ?: is_free;
}

static size_t cell_count(const struct columns *columns)
{
    return columns->cells.size / sizeof(struct cell);
}

/* A name that is taken gets the field's position after it, as in "event_2". */
static int add_cell(struct columns *columns, const char *name, int32_t index, struct cell cell)
{
    const struct cell *cells = (const struct cell *)columns->cells.data;
    uint32_t group = index > 0 && cell_count(columns)
                         ? column_at(columns, cells[cell_count(columns) - 1].column)->group
                         : 0;
    char spelt[MAX_NAME_LENGTH + 32], renamed[sizeof(spelt) + 32];

    if (index >= 0 || strlen(name) > MAX_NAME_LENGTH) {
        snprintf(spelt, sizeof(spelt), index >= 0 ? "%.*s%d" : "%.*s", MAX_NAME_LENGTH, name, index);
        name = spelt;
    }
    int r = is_reserved(name) ? 0 : claim_column(columns, name, group, &cell.column);
    for (size_t position = cell_count(columns) + 1; r == 0; position++) {
        snprintf(renamed, sizeof(renamed), "%s_%zu", name, position);
        r = claim_column(columns, renamed, group, &cell.column);
    }
    return r < 0 ? r : buffer_append(&columns->cells, &cell, sizeof(cell));
}

static int pad_array(struct columns *columns, struct slice event, const char *name, int32_t length,
                     bool learn)
{
    uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(event.text, event.size));
    struct array *array = learn ? table_upsert(columns->arrays, &hash) : table_lookup(columns->arrays, &hash);
    int r = 0;

    if (learn && !array)
        return -E2BIG;
    if (learn)
        array->length = MAX(array->length, length);
    for (int32_t i = length; r >= 0 && array && i < array->length; i++)
        r = add_cell(columns, name, i, (struct cell){.type = FIELD_NUMBER, .text = "0"});
    return r;
}

int columns_spread(struct columns *columns, struct slice event, const struct fields *fields, bool learn,
                   const struct cell **out)
{
    size_t count = fields_count(fields);
    int r = 0;

    columns->row++;
    buffer_clear(&columns->cells);
    for (size_t i = 0; r >= 0 && i < count; i++) {
        const struct field *field = fields_at(fields, i);
        const char *name = fields->text.data + field->name;

        if (field->index != FIELD_EMPTY_ARRAY)
            r = add_cell(columns, name, field->index,
                         (struct cell){0, field->type, fields->text.data + field->value});
        if (r >= 0 && field->index != FIELD_PLAIN && (i + 1 == count || field[1].index <= 0))
            r = pad_array(columns, event, name, MAX(field->index + 1, 0), learn);
    }
    *out = (const struct cell *)columns->cells.data;
    return r < 0 ? r : (int)cell_count(columns);
}

static int compare_columns(const void *left, const void *right, void *columns)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int groups = (int)column_at(columns, a)->group - (int)column_at(columns, b)->group;

    return groups ?: (int)a - (int)b;
}

uint32_t *columns_in_order(const struct columns *columns)
{
    uint32_t count = columns_count(columns), *order = calloc(count + 1, sizeof(*order));

    if (!order)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i + 1;
    qsort_r(order, count, sizeof(*order), compare_columns, (void *)columns);
    return order;
}
