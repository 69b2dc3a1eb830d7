/* Reads an answer from the daemon's JSON, by the fields' descriptors. */
#include "wire/json.h"

#include <errno.h>

#define MAX_NESTING 4 /* a list's rows have stacks, and nothing lies deeper */

static void read_fields(struct row *row, json_t *object, unsigned depth);

static void read_row(struct row_list *rows, json_t *object, unsigned depth)
{
    struct row *row = row_new();

    read_fields(row, object, depth);
    row_list_add(rows, row);
}

static void read_rows(struct row_list *rows, json_t *array, unsigned depth)
{
    for (size_t i = 0; i < json_array_size(array) && !rows->error; i++)
        read_row(rows, json_array_get(array, i), depth);
}

static void read_value(struct row *row, enum field_id field, json_t *json, unsigned depth)
{
    enum value_type type = field_describe(field)->type;
    struct row_list rows = {0};

    if (type_is_text(type)) {
        row_set_text(row, field, json_string_value(json));
    } else if (type_is_integer(type) && json_is_integer(json)) {
        row_set_integer(row, field, json_integer_value(json));
    } else if (type_is_real(type) && json_is_number(json)) {
        row_set_real(row, field, json_number_value(json));
    } else if (type == VALUE_ADDRESS && json_is_string(json)) {
        row_set_address(row, field, strtoull(json_string_value(json), NULL, 16));
    } else if (type == VALUE_FLAG && json_is_boolean(json)) {
        row_set_flag(row, field, json_is_true(json));
    } else if (type == VALUE_ESTIMATES) {
        row_list_estimates(row);
    } else if ((type == VALUE_STACK || type == VALUE_LIST) && json_is_array(json) && depth < MAX_NESTING) {
        read_rows(&rows, json, depth + 1);
        row_set_list(row, field, &rows);
    } else if (type == VALUE_RECORD && json_is_object(json) && depth < MAX_NESTING) {
        read_row(&rows, json, depth + 1);
        row_set_list(row, field, &rows);
    } else {
        row_set_unknown(row, field);
    }
}

static void read_fields(struct row *row, json_t *object, unsigned depth)
{
    json_t *estimated = json_object_get(object, field_name(FIELD_ESTIMATED)), *value = NULL;
    const char *name = NULL;

    json_object_foreach (object, name, value) {
        enum field_id field = field_find(name, json_is_array(value) || json_is_object(value));

        if (field)
            read_value(row, field, value, depth);
    }
    for (size_t i = 0; i < json_array_size(estimated); i++)
        row_mark_estimate(row, field_find(json_string_value(json_array_get(estimated, i)) ?: "", false),
                          true);
}

int answer_from_json(json_t *json, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = NULL;
    json_t *item = NULL;
    size_t index = 0;

    if (answer_new(NULL, &answer) < 0)
        return -ENOMEM;
    json_array_foreach (json_object_get(json, "columns"), index, item) {
        enum field_id field = field_find(json_string_value(item) ?: "", false);

        if (field)
            answer_add_column(answer, field);
    }
    json_array_foreach (json_object_get(json, "notes"), index, item)
        answer_add_note(answer, "%s", json_string_value(item) ?: "");
    answer->row_count = MAX(json_integer_value(json_object_get(json, "row_count")), 0);
    read_fields(answer->totals, json_object_get(json, "totals"), 0);
    read_fields(answer->window, json_object_get(json, "window"), 0);
    read_fields(answer->about, json, 0);
    read_rows(&answer->rows, json_object_get(json, "rows"), 0);
    return answer_finish(&answer, out);
}
