#include "answer/fields.h"

#include "model/words.h"

static const struct field_descriptor descriptors[FIELD_FIRST_FOREIGN] = {
    [FIELD_NONE] = {.name = ""},
#define FIELD(id, text, value_type, ...) [FIELD_##id] = {.name = (text), .type = (value_type), __VA_ARGS__},
#define KEY(id, text, value_type, getter, ...) FIELD(id, text, value_type, __VA_ARGS__)
#include "answer/field_list.h"
};

static const enum field_id key_fields[KEY_COUNT] = {
#define FIELD(...)
#define KEY(id, ...) [KEY_##id] = FIELD_##id,
#include "answer/field_list.h"
};

const struct field_descriptor *field_describe(enum field_id field)
{
    return &descriptors[field < FIELD_FIRST_FOREIGN ? field : FIELD_NONE];
}

enum field_id field_find(const char *name, bool is_list)
{
    enum field_id found = FIELD_NONE;

    for (enum field_id field = FIELD_NONE + 1; field < FIELD_FIRST_FOREIGN; field++) {
        if (descriptors[field].name[0] != name[0] || !streq(descriptors[field].name, name))
            continue;
        if (type_is_list(descriptors[field].type) == is_list)
            return field;
        found = field;
    }
    return found;
}

enum field_id key_field(enum query_key key)
{
    ASSERT(key < KEY_COUNT);
    return key_fields[key];
}
