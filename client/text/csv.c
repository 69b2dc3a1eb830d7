/* Writes CSV cells and lines. */
#include "text/csv.h"

#include "base/text.h"
#include "text/cells.h"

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

/* Quotes the cell that begins at `start`, and keeps it from being a formula. */
static void protect_cell(struct buffer *out, size_t start)
{
    if (out->size == start)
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

void csv_append_text(struct buffer *out, const char *text)
{
    size_t start = out->size;

    text_append_printable(out, text);
    protect_cell(out, start);
}

void csv_append_header(struct buffer *out, const struct answer *answer)
{
    FIELDS_FOREACH (answer->columns, field) {
        buffer_append(out, ",", field != answer->columns);
        csv_append_text(out, answer_field_name(answer, *field));
    }
    buffer_append(out, "\n", 1);
}

void csv_append_row(struct buffer *out, const struct answer *answer, const struct row *row)
{
    size_t line_start = out->size;

    FIELDS_FOREACH (answer->columns, field) {
        buffer_append(out, ",", field != answer->columns);

        size_t start = out->size;
        value_append(out, row, *field);
        if (!type_is_number(row_get(row, *field).type))
            protect_cell(out, start);
    }
    /* Readers skip an empty line. */
    if (out->size == line_start)
        buffer_append(out, "\"\"", 2);
    buffer_append(out, "\n", 1);
}
