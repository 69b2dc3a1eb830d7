/* How each field of a row is shown to people. */
#pragma once

#include "base/buffer.h"
#include "query/values.h"

#define ESTIMATE_LEGEND "~ marks an estimate"

enum cell_type {
    CELL_PLAIN,
    CELL_FUNCTION,
    CELL_PATH,
    CELL_COUNT,
    CELL_CHANGE,
    CELL_HEX,
    CELL_RATE,
    CELL_PERCENT,
    CELL_DURATION,
    CELL_BYTES,
    CELL_TIME,
    CELL_HIDDEN,
};

struct cell_style {
    const char *field;
    const char *title; /* NULL: the field in capitals */
    enum cell_type type;
    unsigned spare; /* 0: always shown; otherwise the highest goes first where room is short */
    unsigned leads; /* its place left of the keys; 0 for a key */
};

struct cell_style cell_style_of(const char *field);
/* Appends the row's field as printable text. */
void cell_append(struct buffer *out, const struct cell_style *style, json_t *row);
/* Appends any value as printable text: nothing for null, and a list's items or functions between bars. */
void value_append(struct buffer *out, json_t *value);
bool value_is_stack(json_t *value);

static inline const char *text_field(json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static inline double number_field(json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static inline uint64_t count_field(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static inline bool has_field(json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);

    return value && !json_is_null(value);
}

static inline const char *estimate_mark(json_t *row, const char *field)
{
    return json_is_estimate(row, field) ? "~" : "";
}

static inline bool lists_estimates(json_t *row)
{
    return json_array_size(json_object_get(row, "estimated"));
}
