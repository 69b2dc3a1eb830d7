/* Writes CSV cells and lines. */
#include "output/csv.h"

#include "output/cells.h"

#include <errno.h>

static bool is_negative_number(const char *text)
{
    char *end;

    if (text[0] != '-' || text[1] < '0' || text[1] > '9')
        return false;
    (void)strtod(text, &end);
    return !*end;
}

static bool starts_formula(const char *text)
{
    text += strspn(text, " ");
    return *text && strchr("=+-@", *text) && !is_negative_number(text);
}

void csv_append_cell(struct buffer *out, json_t *value)
{
    size_t start = out->size;

    value_append(out, value);
    if (out->size == start || json_is_number(value))
        return;

    bool formula = starts_formula(out->data + start), quoted = strpbrk(out->data + start, ",;\"");
    if (!formula && !quoted)
        return;

    AUTO_FREE char *text = strdup(out->data + start);
    if (!text) {
        out->error = -ENOMEM;
        return;
    }
    out->size = start;
    buffer_printf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (const char *c = text; *c; c++)
        buffer_append(out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    if (quoted)
        buffer_append(out, "\"", 1);
}

void csv_append_line(struct buffer *out, json_t *columns, json_t *row)
{
    size_t index, start = out->size;
    json_t *name;

    json_array_foreach (columns, index, name) {
        if (index)
            buffer_append(out, ",", 1);
        csv_append_cell(out, row ? json_object_get(row, json_string_value(name)) : name);
    }
    /* Readers skip an empty line. */
    if (row && out->size == start)
        buffer_append(out, "\"\"", 2);
    buffer_append(out, "\n", 1);
}
