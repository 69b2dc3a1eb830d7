/* Writes values, rows and answers as JSON. */
#include "wire/json.h"

#include "base/clock.h"

#include <inttypes.h>

json_t *json_text_or_null(const char *text)
{
    return json_string(text) ?: json_null();
}

json_t *json_hex(uint64_t value)
{
    char text[sizeof("0x") + 2 * sizeof(value)];

    return json_stringn_nocheck(text, snprintf(text, sizeof(text), "0x%" PRIx64, value));
}

json_t *json_count(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

json_t *json_seconds(int64_t ns)
{
    return json_real((double)((long double)ns / SECOND));
}

json_t *strings_to_json(const struct string_list *list)
{
    AUTO(json_decref) json_t *json = json_array();

    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(json, json_text_or_null(list->items[i])) < 0)
            return NULL;
    return TAKE(json);
}

static json_t *estimates_to_json(const struct row *row)
{
    AUTO(json_decref) json_t *names = json_array();

    ROW_FOREACH (row, field)
        if (row_is_estimate(row, field) && json_array_append_new(names, json_string(field_name(field))) < 0)
            return NULL;
    return TAKE(names);
}

json_t *field_to_json(const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    if (type_is_text(value.type))
        return json_text_or_null(value.text);
    if (type_is_integer(value.type))
        return json_integer(value.integer);
    if (type_is_real(value.type))
        return json_real(value.real);
    switch (value.type) {
    case VALUE_STACK:
    case VALUE_LIST:
        return rows_to_json(NULL, value.list);
    case VALUE_RECORD:
        return row_to_json(NULL, row_list_at(value.list, 0));
    case VALUE_ADDRESS:
        return json_hex(value.address);
    case VALUE_FLAG:
        return json_boolean(value.flag);
    case VALUE_ESTIMATES:
        return estimates_to_json(row);
    default:
        return json_null();
    }
}

json_t *row_to_json(const struct answer *answer, const struct row *row)
{
    AUTO(json_decref) json_t *json = row_error(row) < 0 ? NULL : json_object();

    ROW_FOREACH (row, field)
        if (json_object_set_new_nocheck(json, answer_field_name(answer, field), field_to_json(row, field)) <
            0)
            return NULL;
    return TAKE(json);
}

json_t *rows_to_json(const struct answer *answer, const struct row_list *rows)
{
    AUTO(json_decref) json_t *json = json_array();

    for (size_t i = 0; i < rows->count; i++)
        if (json_array_append_new(json, row_to_json(answer, rows->items[i])) < 0)
            return NULL;
    return TAKE(json);
}

static json_t *columns_to_json(const struct answer *answer)
{
    AUTO(json_decref) json_t *names = json_array();

    FIELDS_FOREACH (answer->columns, field)
        if (json_array_append_new(names, json_string(answer_field_name(answer, *field))) < 0)
            return NULL;
    return TAKE(names);
}

json_t *answer_head_to_json(const struct answer *answer)
{
    AUTO(json_decref)
    json_t *head = json_pack("{so so so so so}", "totals", row_to_json(NULL, answer->totals), "window",
                             row_to_json(NULL, answer->window), "columns", columns_to_json(answer), "notes",
                             strings_to_json(&answer->notes), "row_count", json_count(answer->row_count));

    if (!row_field_at(answer->window, 0))
        json_object_del(head, "window");
    return json_object_update_new(head, row_to_json(NULL, answer->about)) < 0 ? NULL : TAKE(head);
}

json_t *answer_to_json(const struct answer *answer)
{
    AUTO(json_decref) json_t *json = answer_head_to_json(answer);

    return json_object_set_new(json, "rows", rows_to_json(answer, &answer->rows)) < 0 ? NULL : TAKE(json);
}
