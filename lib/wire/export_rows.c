#include "export_rows.h"

#include "base/text.h"
#include "model/schema.h"
#include "wire/varlink.h"

#include <errno.h>

#define TABLE_HEAD "{\"parameters\":{\"table\":\""
#define TAIL "]},\"continues\":true}"
#define LONGEST_NUMBER 20

/* Returns the number of columns. */
static size_t append_head(struct buffer *out, enum table_id table)
{
    size_t count = 0;

    buffer_printf(out, TABLE_HEAD "%s\",\"columns\":[", schema_of(table)->name);
    COLUMNS_FOREACH (schema_of(table), column)
        buffer_printf(out, "%s\"%s\"", count++ ? "," : "", column->name);
    buffer_printf(out, "],\"rows\":[");
    return count;
}

static char *write_number(char *to, int64_t number)
{
    char digits[LONGEST_NUMBER], *first = digits + sizeof(digits);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *to++ = '-';
    while (first < digits + sizeof(digits))
        *to++ = *first++;
    return to;
}

static void append_row(struct buffer *out, const struct stored_value *values, size_t count)
{
    char numbers[SCHEMA_MAX_COLUMNS * (LONGEST_NUMBER + 1) + 1], *end = numbers;

    for (size_t i = 0; i < count; i++) {
        *end++ = i ? ',' : '[';
        if (values[i].text) {
            buffer_append(out, numbers, end - numbers);
            varlink_append_json(out, json_string_nocheck(values[i].text));
        }
        end = values[i].text ? numbers : write_number(end, values[i].number);
    }
    *end++ = ']';
    buffer_append(out, numbers, end - numbers);
}

void export_append_rows(struct buffer *out, const struct profile *profile, enum table_id table,
                        uint32_t first, uint32_t count)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS];

    append_head(out, table);
    for (uint32_t i = 0; i < count; i++) {
        buffer_append(out, ",", i > 0);
        append_row(out, values, profile_stored_values(profile, table, first + i, values));
    }
    buffer_append(out, TAIL, sizeof(TAIL));
}

static bool take(const char **at, char wanted)
{
    bool found = **at == wanted;

    *at += found;
    return found;
}

static bool take_number(const char **at, int64_t *out)
{
    bool negative = take(at, '-');
    const char *start = *at, *end = start;
    uint64_t size = 0;

    for (; *end >= '0' && *end <= '9' && end - start < LONGEST_NUMBER - 1; end++)
        size = size * 10 + (*end - '0');
    *at = end;
    *out = (int64_t)(negative ? -size : size);
    return end > start && size <= (uint64_t)INT64_MAX + negative;
}

/* `keep` holds the text. */
static bool take_text(const char **at, json_t *keep, struct stored_value *out)
{
    const char *start = (*at)++;

    while (**at && **at != '"')
        *at += **at == '\\' && (*at)[1] ? 2 : 1;

    json_t *text = take(at, '"') ? json_loadb(start, *at - start, JSON_DECODE_ANY, NULL) : NULL;
    *out = (struct stored_value){0, json_string_value(text), json_string_length(text)};
    return json_array_append_new(keep, text) == 0;
}

static int load_row(struct loader *loader, enum table_id table, size_t count, const char **at, json_t *texts)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS];

    for (size_t i = 0; i < count; i++) {
        values[i] = (struct stored_value){0};
        if (!take(at, i ? ',' : '[') ||
            !(**at == '"' ? take_text(at, texts, &values[i]) : take_number(at, &values[i].number)))
            return -EBADMSG;
    }
    return take(at, ']') ? loader_add(loader, table, values) : -EBADMSG;
}

static int load_table(struct loader *loader, enum table_id table, const char *message)
{
    AUTO(json_decref) json_t *texts = json_array();
    AUTO_BUFFER struct buffer head = {0};
    size_t count = append_head(&head, table);
    int r = 0;

    if (head.error || !starts_with(message, head.data))
        return head.error;
    message += head.size;
    do
        r = load_row(loader, table, count, &message, texts);
    while (r == 0 && take(&message, ','));
    return r ?: streq(message, TAIL) ? 1 : -EBADMSG;
}

int export_load_rows(struct loader *loader, const char *message)
{
    int r = 0;

    for (int table = 0; r == 0 && starts_with(message, TABLE_HEAD) && table < TABLE_COUNT; table++)
        if (starts_with(message + strlen(TABLE_HEAD), schema_of(table)->name))
            r = load_table(loader, table, message);
    return r;
}
