#include "text/cells.h"

#include "base/text.h"
#include "text/words.h"
#include "wire/json.h"

#include <inttypes.h>

static void append_functions(struct buffer *out, const struct row_list *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        buffer_append(out, "|", i > 0);
        value_append(out, frames->items[i],
                     row_knows(frames->items[i], FIELD_FUNCTION) ? FIELD_FUNCTION : FIELD_IP);
    }
}

static void append_estimates(struct buffer *out, const struct row *row)
{
    size_t count = 0;

    ROW_FOREACH (row, field)
        if (row_is_estimate(row, field))
            buffer_printf(out, "%s%s", count++ ? "|" : "", field_name(field));
}

/* Reals, flags and lists are spelt as in JSON. */
static void append_as_json(struct buffer *out, const struct row *row, enum field_id field)
{
    AUTO(json_decref) json_t *json = field_to_json(row, field);
    AUTO_FREE char *text = json_dumps(json, JSON_DUMP_FLAGS);

    text_append_printable(out, text ?: "");
}

void value_append(struct buffer *out, const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    if (type_is_text(value.type))
        text_append_printable(out, value.text);
    else if (type_is_integer(value.type))
        buffer_printf(out, "%" PRId64, value.integer);
    else if (value.type == VALUE_ADDRESS)
        buffer_printf(out, "0x%" PRIx64, value.address);
    else if (value.type == VALUE_STACK)
        append_functions(out, value.list);
    else if (value.type == VALUE_ESTIMATES)
        append_estimates(out, row);
    else if (value.type != VALUE_UNKNOWN)
        append_as_json(out, row, field);
}

void number_append(struct buffer *out, struct value value)
{
    uint64_t size = value.integer < 0 ? -(uint64_t)value.integer : (uint64_t)value.integer;
    const char *minus = value.integer < 0 ? "-" : "";

    switch (value.type) {
    case VALUE_COUNT:
    case VALUE_CHANGE:
        buffer_printf(out, "%s%s", value.type == VALUE_CHANGE && value.integer > 0 ? "+" : minus,
                      human_count(size).text);
        break;
    case VALUE_OFFSET:
        buffer_printf(out, "0x%" PRIx64, (uint64_t)value.integer);
        break;
    case VALUE_DURATION:
        buffer_printf(out, "%s", human_duration((double)value.integer).text);
        break;
    case VALUE_BYTES:
        buffer_printf(out, "%s", human_bytes((double)value.integer).text);
        break;
    case VALUE_RATE:
        buffer_printf(out, "%s", human_rate(value.real).text);
        break;
    case VALUE_PERCENT:
        buffer_printf(out, "%.1f", value.real);
        break;
    case VALUE_TIME:
        buffer_printf(out, "%s", human_time(value.real, 3).text);
        break;
    default:
        buffer_printf(out, "%" PRId64, value.integer);
    }
}

void cell_append(struct buffer *out, const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);
    enum value_type type = field_describe(field)->type;

    if (field == FIELD_FUNCTION && !row_knows(row, field) && row_knows(row, FIELD_IP)) {
        value_append(out, row, FIELD_IP);
    } else if (!row_knows(row, field)) {
        buffer_printf(out, (type == VALUE_FUNCTION || type == VALUE_PATH) && row_flag(row, FIELD_OTHER)
                               ? "(other)"
                               : "-");
    } else if (type_is_number(value.type)) {
        buffer_printf(out, "%s", estimate_mark(row, field));
        number_append(out, value);
    } else {
        value_append(out, row, field);
    }
}
