/* Writes totals, caveats and stacks as lines of text. */
#include "output/prose.h"

#include "base/text.h"
#include "cli/call.h"
#include "output/cells.h"
#include "output/words.h"
#include "views/answer.h"

#define DETAIL_INDENT 4

static void append_change(struct buffer *out, json_t *totals, const char *measure)
{
    uint64_t before = count_field(totals, "before"), after = count_field(totals, "after");
    const char *before_mark = estimate_mark(totals, "before"), *after_mark = estimate_mark(totals, "after");

    if (streq(measure, "time_ns"))
        buffer_printf(out, "%s%s in faults before, %s%s after", before_mark,
                      human_duration((double)before).text, after_mark, human_duration((double)after).text);
    else
        buffer_printf(out, "%s%s %sfaults before, %s%s after", before_mark, human_count(before).text,
                      streq(measure, "major") ? "major " : "", after_mark, human_count(after).text);
    if (before)
        buffer_printf(out, " (%s%+.1f%%)", estimate_mark(totals, "delta"),
                      number_field(totals, "delta") * 100 / (double)before);
}

void prose_append_totals(struct buffer *out, json_t *answer)
{
    json_t *totals = json_object_get(answer, "totals");

    if (has_field(totals, "delta"))
        append_change(out, totals, text_field(answer, "measure") ?: "");
    if (!has_field(totals, "faults"))
        return;
    buffer_printf(out, "%s%s ", estimate_mark(totals, "faults"),
                  human_count(count_field(totals, "faults")).text);
    text_append_printable(out, text_field(answer, "counts") ?: "faults");
    if (has_field(totals, "major"))
        buffer_printf(out, ", %s%s major", estimate_mark(totals, "major"),
                      human_count(count_field(totals, "major")).text);
    if (has_field(totals, "time_ns"))
        buffer_printf(out, ", %s%s in faults", estimate_mark(totals, "time_ns"),
                      human_duration(number_field(totals, "time_ns")).text);
    if (count_field(totals, "untraced"))
        buffer_printf(out, ", %s untraced", human_count(count_field(totals, "untraced")).text);
    if (has_field(totals, "lost"))
        buffer_printf(out, ", %s lost", human_count(count_field(totals, "lost")).text);
}

void prose_warn(json_t *answer)
{
    AUTO(json_decref) json_t *caveats = answer_caveats(answer);
    size_t index;
    json_t *caveat;

    json_array_foreach (caveats, index, caveat)
        print_warning("%s", json_string_value(caveat) ?: "");
}

void prose_append_frame(struct buffer *out, json_t *frame, size_t width)
{
    AUTO_BUFFER struct buffer name = {0}, place = {0};
    bool names_object = strstr(text_field(frame, "function") ?: "", "+0x");
    const char *where = text_field(frame, "source") ?: (names_object ? NULL : text_field(frame, "object"));

    text_append_printable(&name, text_field(frame, "function") ?: text_field(frame, "ip") ?: "?");
    buffer_printf(&place, "%s", where ? "  " : "");
    text_append_printable(&place, path_basename(where ?: ""));
    buffer_printf(&place, "%s", json_is_true(json_object_get(frame, "inlined")) ? " (inlined)" : "");
    if (name.error || place.error)
        return;

    size_t place_width = MIN(text_width(place.data ?: ""), width / 2);
    append_function(out, name.data ?: "", width - place_width);
    append_start(out, place.data ?: "", place_width);
}

void prose_append_stack(struct buffer *out, json_t *stack, size_t indent, size_t width)
{
    size_t index;
    json_t *frame;

    json_array_foreach (stack, index, frame) {
        buffer_printf(out, "%*s", (int)indent, "");
        prose_append_frame(out, frame, width - MIN(indent, width));
        buffer_append(out, "\n", 1);
    }
}

/* Numbers first, so that they line up. */
static void append_item(struct buffer *out, json_t *item, const char *mark, size_t width)
{
    AUTO_BUFFER struct buffer numbers = {0}, text = {0};
    const char *name;
    json_t *value;

    json_object_foreach (item, name, value) {
        struct cell_style style = cell_style_of(name);
        struct word number = human_count(count_field(item, name));

        if (json_is_integer(value))
            buffer_printf(&numbers, "%*s%s %s ", MAX(9 - (int)strlen(number.text), 0), mark, number.text,
                          name);
        else
            cell_append(&text, &style, item);
    }

    const char *path = text.data ?: "";
    size_t room = width - MIN(numbers.size + DETAIL_INDENT + strlen(" by "), width);
    buffer_printf(out, "%*s%s by ", DETAIL_INDENT, "", numbers.data ?: "");
    append_end(out, width == SIZE_MAX ? path : path_basename(path), room);
    buffer_append(out, "\n", 1);
}

void prose_append_details(struct buffer *out, json_t *columns, json_t *row, size_t width)
{
    size_t index;
    json_t *column;

    json_array_foreach (columns, index, column) {
        const char *name = json_string_value(column) ?: "";
        json_t *list = json_object_get(row, name);
        bool is_own_stack = streq(name, "stack");

        if (value_is_stack(list) && !is_own_stack)
            buffer_printf(out, "%*s%s:\n", DETAIL_INDENT, "", name);
        if (value_is_stack(list))
            prose_append_stack(out, list, DETAIL_INDENT + (is_own_stack ? 0 : 2), width);
        else
            for (size_t i = 0; json_is_object(json_array_get(list, i)); i++)
                append_item(out, json_array_get(list, i), estimate_mark(row, "count"), width);
        if (is_own_stack && value_is_stack(list) && json_is_false(json_object_get(row, "complete")))
            buffer_printf(out, "%*s[incomplete]\n", DETAIL_INDENT, "");
    }
}
