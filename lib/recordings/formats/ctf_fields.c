/* Reads and flattens the fields of CTF events. */
#include "recordings/formats/ctf.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

static bool is_a(const bt_field *field, bt_field_class_type type)
{
    return field && bt_field_class_type_is(bt_field_get_class_type(field), type);
}

const bt_field *ctf_member(const bt_field *structure, const char *name)
{
    return is_a(structure, BT_FIELD_CLASS_TYPE_STRUCTURE)
               ? bt_field_structure_borrow_member_field_by_name_const(structure, name)
               : NULL;
}

static uint64_t integer_of(const bt_field *field)
{
    return is_a(field, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)
               ? (uint64_t)bt_field_integer_signed_get_value(field)
               : bt_field_integer_unsigned_get_value(field);
}

bool ctf_integer(const bt_field *structure, const char *name, uint64_t *out)
{
    const bt_field *field = ctf_member(structure, name);

    if (!is_a(field, BT_FIELD_CLASS_TYPE_INTEGER))
        return false;
    *out = integer_of(field);
    return true;
}

const char *ctf_string(const bt_field *structure, const char *name)
{
    const bt_field *field = ctf_member(structure, name);

    return is_a(field, BT_FIELD_CLASS_TYPE_STRING) ? bt_field_string_get_value(field) : NULL;
}

struct flattening {
    struct fields *out;
    struct buffer name;
    unsigned depth;
};

static struct slice name_of(const struct flattening *walk)
{
    return (struct slice){walk->name.data, walk->name.size};
}

static void add_integer(struct flattening *walk, const bt_field *field, int32_t index)
{
    if (bt_field_class_integer_get_preferred_display_base(bt_field_borrow_class_const(field)) ==
        BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL)
        fields_add_number(walk->out, name_of(walk), index, FIELD_TEXT, "0x%" PRIx64, integer_of(field));
    else if (is_a(field, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
        fields_add_number(walk->out, name_of(walk), index, FIELD_NUMBER, "%" PRId64,
                          (int64_t)integer_of(field));
    else
        fields_add_number(walk->out, name_of(walk), index, FIELD_NUMBER, "%" PRIu64, integer_of(field));
}

static void add_real(struct flattening *walk, const bt_field *field, int32_t index)
{
    bool single = is_a(field, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL);
    double value = single ? bt_field_real_single_precision_get_value(field)
                          : bt_field_real_double_precision_get_value(field);

    fields_add_number(walk->out, name_of(walk), index, isfinite(value) ? FIELD_NUMBER : FIELD_TEXT,
                      single ? "%.9g" : "%.17g", value);
}

static void add_field(struct flattening *walk, const bt_field *field, int32_t index);

static void add_members(struct flattening *walk, const bt_field *structure)
{
    const bt_field_class *type = bt_field_borrow_class_const(structure);
    size_t size = walk->name.size;

    for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(type) && !walk->out->error; i++) {
        const bt_field_class_structure_member *member =
            bt_field_class_structure_borrow_member_by_index_const(type, i);

        buffer_printf(&walk->name, "%s%s", size ? "." : "", bt_field_class_structure_member_get_name(member));
        add_field(walk, bt_field_structure_borrow_member_field_by_index_const(structure, i), FIELD_PLAIN);
        walk->name.size = size;
    }
}

/* Only arrays of numbers are padded; other elements carry their index in their name. */
static void add_elements(struct flattening *walk, const bt_field *array)
{
    const bt_field_class *type =
        bt_field_class_array_borrow_element_field_class_const(bt_field_borrow_class_const(array));
    bool numbers = bt_field_class_type_is(bt_field_class_get_type(type), BT_FIELD_CLASS_TYPE_INTEGER) ||
                   bt_field_class_type_is(bt_field_class_get_type(type), BT_FIELD_CLASS_TYPE_REAL);
    size_t size = walk->name.size;

    if (numbers && bt_field_array_get_length(array) == 0)
        fields_add(walk->out, name_of(walk), FIELD_EMPTY_ARRAY, FIELD_NUMBER, (struct slice){0});
    for (uint64_t i = 0; i < bt_field_array_get_length(array) && !walk->out->error; i++) {
        if (!numbers)
            buffer_printf(&walk->name, "%" PRIu64, i);
        add_field(walk, bt_field_array_borrow_element_field_by_index_const(array, i),
                  numbers ? (int32_t)i : FIELD_PLAIN);
        walk->name.size = size;
    }
}

static void add_field(struct flattening *walk, const bt_field *field, int32_t index)
{
    if (++walk->depth > FIELDS_MAX_NESTING)
        walk->out->error = -ELOOP;
    else if (is_a(field, BT_FIELD_CLASS_TYPE_INTEGER))
        add_integer(walk, field, index);
    else if (is_a(field, BT_FIELD_CLASS_TYPE_REAL))
        add_real(walk, field, index);
    else if (is_a(field, BT_FIELD_CLASS_TYPE_STRING))
        fields_add(walk->out, name_of(walk), index, FIELD_TEXT, slice_of(bt_field_string_get_value(field)));
    else if (is_a(field, BT_FIELD_CLASS_TYPE_STRUCTURE))
        add_members(walk, field);
    else if (is_a(field, BT_FIELD_CLASS_TYPE_ARRAY))
        add_elements(walk, field);
    else if (is_a(field, BT_FIELD_CLASS_TYPE_VARIANT))
        add_field(walk, bt_field_variant_borrow_selected_option_field_const(field), index);
    walk->depth--;
}

void ctf_decode(const struct event *event, struct fields *out)
{
    struct flattening walk = {.out = out};

    add_field(&walk, bt_event_borrow_payload_field_const(event->source), FIELD_PLAIN);
    out->error = out->error ?: walk.name.error;
    buffer_release(&walk.name);
}
