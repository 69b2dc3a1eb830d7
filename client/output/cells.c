/* Turns the fields of a row into text. */
#include "output/cells.h"

#include "base/text.h"
#include "output/words.h"
#include "query/query.h"
#include "query/values.h"

static const struct cell_style styles[] = {
    {"time_rate", "TIME/S", CELL_DURATION, 0, 1},
    {"major_rate", "MAJOR/S", CELL_RATE, 0, 2},
    {"rate", "FAULTS/S", CELL_RATE, 0, 3},
    {"reads", NULL, CELL_COUNT, 0, 4},
    {"writes", NULL, CELL_COUNT, 0, 5},
    {"count", NULL, CELL_COUNT, 0, 6},
    {"faults", NULL, CELL_COUNT, 0, 7},
    {"percent", "%", CELL_PERCENT, 2, 8},
    {"time_ns", "TIME", CELL_DURATION, 0, 9},
    {"major", NULL, CELL_COUNT, 5, 10},
    {"bytes", NULL, CELL_BYTES, 7, 11},
    {"huge_pages", "HUGE", CELL_COUNT, 12, 12},
    {"p50_ns", NULL, CELL_DURATION, 11, 13},
    {"p90_ns", NULL, CELL_DURATION, 13, 14},
    {"p99_ns", NULL, CELL_DURATION, 10, 15},
    {"before", NULL, CELL_COUNT, 0, 16},
    {"after", NULL, CELL_COUNT, 0, 17},
    {"delta", NULL, CELL_CHANGE, 0, 18},
    {"before_ns", NULL, CELL_DURATION, 0, 19},
    {"after_ns", NULL, CELL_DURATION, 0, 20},
    {"delta_ns", NULL, CELL_DURATION, 0, 21},
    {"offset", NULL, CELL_HEX, 4, 0},
    {"window_offset", "WINDOW", CELL_HEX, 4, 0},
    {"window_bytes", "SIZE", CELL_BYTES, 5, 0},
    {"end", NULL, CELL_PLAIN, 8, 0},
    {"address", NULL, CELL_PLAIN, 6, 0},
    {"mapped_by", NULL, CELL_FUNCTION, 2, 0},
    {"comm", NULL, CELL_PLAIN, 1, 0},
    {"lock_holder", "HOLDER", CELL_PLAIN, 4, 0},
    {"time", "WHEN", CELL_TIME, 0, 0},
    {"ip", NULL, CELL_PLAIN, 8, 0},
    {"function", NULL, CELL_FUNCTION, 0, 0},
    {"caller", NULL, CELL_FUNCTION, 0, 0},
    {"top_cause", "CAUSE", CELL_PLAIN, 3, 0},
    {"top_caller", "TOP CALLER", CELL_FUNCTION, 1, 0},
    {"source", NULL, CELL_PATH, 3, 0},
    {"caller_source", "CALLER SOURCE", CELL_PATH, 3, 0},
    {"object", NULL, CELL_PATH, 6, 0},
    {"instruction", NULL, CELL_PLAIN, 9, 0},
    {"mapping", NULL, CELL_PATH, 0, 0},
    {"cgroup", NULL, CELL_PATH, 0, 0},
    {"waited_for", "WAITED", CELL_PLAIN, 1, 0},
    {"started", NULL, CELL_HIDDEN, 0, 0},
    {"estimated", NULL, CELL_HIDDEN, 0, 0},
    {"complete", NULL, CELL_HIDDEN, 0, 0},
    {"other", NULL, CELL_HIDDEN, 0, 0},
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

    if (streq(style->field, "function") && style->type == CELL_FUNCTION && !has_field(row, "function") &&
        has_field(row, "ip")) {
        value_append(out, json_object_get(row, "ip"));
    } else if (!has_field(row, style->field)) {
        buffer_printf(out, is_name && json_is_true(json_object_get(row, "other")) ? "(other)" : "-");
    } else if (json_is_number(value)) {
        buffer_printf(out, "%s", estimate_mark(row, style->field));
        append_number(out, style->type, value);
    } else {
        value_append(out, value);
    }
}
