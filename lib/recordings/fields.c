/* The list of one event's fields. */
#include "recordings/event.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static uint32_t append_string(struct fields *fields, struct slice text)
{
    uint32_t offset = (uint32_t)fields->text.size;

    buffer_append(&fields->text, text.text ?: "", text.size);
    buffer_append(&fields->text, "", 1);
    return offset;
}

void fields_add(struct fields *fields, struct slice name, int32_t index, enum field_type type,
                struct slice value)
{
    struct field field = {.index = index, .type = type};

    if (fields_count(fields) >= FIELDS_MAX)
        fields->error = -E2BIG;
    if (fields->error)
        return;
    field.name = index > 0 && fields_count(fields) ? fields_at(fields, fields_count(fields) - 1)->name
                                                   : append_string(fields, name);
    field.value = append_string(fields, value);
    buffer_append(&fields->list, &field, sizeof(field));
    fields->error = fields->text.error ?: fields->list.error;
}

void fields_add_number(struct fields *fields, struct slice name, int32_t index, enum field_type type,
                       const char *format, ...)
{
    char text[40];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fields_add(fields, name, index, type, slice_of(text));
}

void fields_clear(struct fields *fields)
{
    buffer_clear(&fields->list);
    buffer_clear(&fields->text);
    fields->error = 0;
}

void fields_release(struct fields *fields)
{
    buffer_release(&fields->list);
    buffer_release(&fields->text);
}
