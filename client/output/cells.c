/* Turns the fields of a row into text. */
#include "output/cells.h"

#include "base/text.h"
#include "output/words.h"
#include "query/query.h"
#include "query/values.h"

static const struct cell_style styles[] = {
    {"rate", "FAULTS/S", CELL_RATE, 0, true},
    {"count", NULL, CELL_COUNT, 0, true},
    {"percent", "%", CELL_PERCENT, 2, true},
    {"time_ns", "TIME", CELL_DURATION, 0, true},
    {"major", NULL, CELL_COUNT, 5, true},
    {"bytes", NULL, CELL_BYTES, 7, true},
    {"p50_ns", NULL, CELL_DURATION, 11, true},
    {"p90_ns", NULL, CELL_DURATION, 13, true},
    {"p99_ns", NULL, CELL_DURATION, 10, true},
    {"huge_pages", "HUGE", CELL_COUNT, 12, true},
    {"before", NULL, CELL_COUNT, 0, true},
    {"after", NULL, CELL_COUNT, 0, true},
    {"delta", NULL, CELL_CHANGE, 0, true},
    {"reads", NULL, CELL_COUNT, 0, true},
    {"writes", NULL, CELL_COUNT, 0, true},
    {"faults", NULL, CELL_COUNT, 0, true},
    {"before_ns", NULL, CELL_DURATION, 0, true},
    {"after_ns", NULL, CELL_DURATION, 0, true},
    {"delta_ns", NULL, CELL_DURATION, 0, true},
    {"time_rate", "TIME/S", CELL_DURATION, 0, true},
    {"major_rate", "MAJOR/S", CELL_RATE, 0, true},
    {"offset", NULL, CELL_HEX, 4, false},
    {"window_offset", "WINDOW", CELL_HEX, 4, false},
    {"window_bytes", "SIZE", CELL_BYTES, 5, false},
    {"end", NULL, CELL_PLAIN, 8, false},
    {"address", NULL, CELL_PLAIN, 6, false},
    {"mapped_by", NULL, CELL_FUNCTION, 2, false},
    {"comm", NULL, CELL_PLAIN, 1, false},
    {"lock_holder", "HOLDER", CELL_PLAIN, 4, false},
    {"time", "WHEN", CELL_TIME, 0, false},
    {"ip", NULL, CELL_PLAIN, 8, false},
    {"function", NULL, CELL_FUNCTION, 0, false},
    {"caller", NULL, CELL_FUNCTION, 0, false},
    {"source", NULL, CELL_PATH, 3, false},
    {"caller_source", "CALLER SOURCE", CELL_PATH, 3, false},
    {"object", NULL, CELL_PATH, 6, false},
    {"instruction", NULL, CELL_PLAIN, 9, false},
    {"mapping", NULL, CELL_PATH, 0, false},
    {"cgroup", NULL, CELL_PATH, 0, false},
    {"waited_for", "WAITED", CELL_PLAIN, 1, false},
    {"started", NULL, CELL_HIDDEN, 0, false},
    {"estimated", NULL, CELL_HIDDEN, 0, false},
    {"complete", NULL, CELL_HIDDEN, 0, false},
    {"other", NULL, CELL_HIDDEN, 0, false},
};

struct cell_style cell_style_of(const char *field)
{
    for (size_t i = 0; i < ARRAY_SIZE(styles); i++)
        if (streq(styles[i].field, field))
            return styles[i];
    if (ends_with(field, "_ns"))
        return (struct cell_style){.field = field, .type = CELL_DURATION};
    if (ends_with(field, "_bytes"))
        return (struct cell_style){.field = field, .type = CELL_BYTES};
    return (struct cell_style){.field = field,
                               .type = ends_with(field, "_percent") ? CELL_PERCENT : CELL_PLAIN};
}

bool value_is_stack(json_t *value)
{
    return json_object_get(json_array_get(value, 0), "function");
}

static void append_list(struct buffer *out, json_t *list)
{
    size_t index;
    json_t *item;

    json_array_foreach (list, index, item) {
        if (index)
            buffer_append(out, "|", 1);
        if (json_is_object(item))
            item = json_object_get(item, has_field(item, "function") ? "function" : "ip");
        value_append(out, item);
    }
}

void value_append(struct buffer *out, json_t *value)
{
    if (json_is_string(value)) {
        text_append_printable(out, json_string_value(value));
    } else if (json_is_integer(value)) {
        buffer_printf(out, "%lld", json_integer_value(value));
    } else if (json_is_array(value) && (value_is_stack(value) || !json_is_object(json_array_get(value, 0)))) {
        append_list(out, value);
    } else if (value && !json_is_null(value)) {
        AUTO_FREE char *text = json_dumps(value, JSON_DUMP_FLAGS);

        text_append_printable(out, text ?: "");
    }
}

static bool is_estimated(json_t *row, const char *field)
{
    size_t index;
    json_t *name;

    json_array_foreach (json_object_get(row, "estimated"), index, name)
        if (streq(json_string_value(name) ?: "", field))
            return true;
    return false;
}

static void append_number(struct buffer *out, enum cell_type type, json_t *value)
{
    double number = json_number_value(value);
    uint64_t size = json_is_integer(value) ? (uint64_t)llabs(json_integer_value(value)) : 0;

    if (type == CELL_COUNT && json_is_integer(value) && number >= 0)
        buffer_printf(out, "%s", human_count(size).text);
    else if (type == CELL_CHANGE)
        buffer_printf(out, "%s%s", number > 0 ? "+" : (number < 0 ? "-" : ""), human_count(size).text);
    else if (type == CELL_HEX)
        buffer_printf(out, "0x%llx", json_integer_value(value));
    else if (type == CELL_RATE)
        buffer_printf(out, "%s", human_rate(number).text);
    else if (type == CELL_PERCENT)
        buffer_printf(out, "%.1f", number);
    else if (type == CELL_DURATION)
        buffer_printf(out, "%s", human_duration(number).text);
    else if (type == CELL_BYTES)
        buffer_printf(out, "%s", human_bytes(number).text);
    else if (type == CELL_TIME)
        buffer_printf(out, "%s", human_time(number, 3).text);
    else
        value_append(out, value);
}

void cell_append(struct buffer *out, const struct cell_style *style, json_t *row)
{
    json_t *value = json_object_get(row, style->field);
    bool is_name = style->type == CELL_FUNCTION || style->type == CELL_PATH;

    if (!has_field(row, style->field)) {
        buffer_printf(out, is_name && json_is_true(json_object_get(row, "other")) ? "(other)" : "-");
    } else if (json_is_number(value)) {
        buffer_printf(out, is_estimated(row, style->field) ? "~" : "");
        append_number(out, style->type, value);
    } else {
        value_append(out, value);
    }
}
