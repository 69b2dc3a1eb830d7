#include "wire/json.h"

#include "query/options.h"

#include <errno.h>
#include <stdio.h>

json_t *query_to_json(const struct query *query)
{
    AUTO(json_decref) json_t *json = json_object();

    for (enum query_option option = 0; option < QUERY_OPTION_COUNT; option++) {
        AUTO_STRING_LIST struct string_list values = {0};

        if (query_option_values(query, option, &values) < 0 ||
            (values.count &&
             json_object_set_new(json, query_option_name(option), strings_to_json(&values)) < 0))
            return NULL;
    }
    return TAKE(json);
}

static int add_scalar(struct query *query, const char *name, json_t *value, struct error *error)
{
    char number[64];

    if (json_is_null(value) || json_is_false(value))
        return 0;
    if (json_is_string(value))
        return query_add(query, name, json_string_value(value), error);
    if (json_is_true(value))
        return query_add(query, name, "true", error);
    if (json_is_integer(value))
        (void)snprintf(number, sizeof(number), "%lld", json_integer_value(value));
    else if (json_is_real(value))
        (void)snprintf(number, sizeof(number), "%.9f", json_real_value(value));
    else
        return error_set(error, -EINVAL, "'%s' must be text, a number or a list of them", name);
    return query_add(query, name, number, error);
}

int query_from_json(json_t *json, struct query **out, struct error *error)
{
    AUTO(query_free) struct query *query = NULL;
    const char *name = NULL;
    json_t *value = NULL;

    if (json && !json_is_null(json) && !json_is_object(json))
        return error_set(error, -EINVAL, "a query must be a JSON object");
    if (query_new(&query) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    json_object_foreach (json, name, value) {
        int r = json_is_array(value) ? 0 : add_scalar(query, name, value, error);

        for (size_t i = 0; r == 0 && i < json_array_size(value); i++)
            r = add_scalar(query, name, json_array_get(value, i), error);
        if (r < 0)
            return r;
    }
    *out = TAKE(query);
    return 0;
}
