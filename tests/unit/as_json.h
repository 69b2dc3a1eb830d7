/* Answers as the JSON that users get, which is what these tests assert on. */
#pragma once

#include "unit.h"
#include "wire/json.h"

/* AS_JSON(maps_answer, profile, query): calls a function that makes an answer, which must succeed. */
#define AS_JSON(function, ...) \
    ({ \
        AUTO(answer_free) struct answer *typed_answer = NULL; \
        ck_assert_ok(function(__VA_ARGS__, &typed_answer)); \
        answer_to_json(typed_answer); \
    })

static inline bool json_is_estimate(json_t *row, const char *field)
{
    json_t *names = json_object_get(row, "estimated");

    for (size_t i = 0; i < json_array_size(names); i++)
        if (streq(json_string_value(json_array_get(names, i)), field))
            return true;
    return false;
}
