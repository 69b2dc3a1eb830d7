/* Writes totals, caveats and stacks as lines of text. */
#include "text/prose.h"

#include "base/text.h"
#include "text/cells.h"
#include "text/words.h"

#define DETAIL_INDENT 4

static void append_change(struct buffer *out, const struct row *totals, const char *measure)
{
    uint64_t before = row_integer(totals, FIELD_BEFORE), after = row_integer(totals, FIELD_AFTER);
    const char *before_mark = estimate_mark(totals, FIELD_BEFORE),
               *after_mark = estimate_mark(totals, FIELD_AFTER);

    if (streq(measure, field_name(FIELD_RESIDENT_BYTES)))
        buffer_printf(out, "%s%s resident before, %s%s after", before_mark, human_bytes((double)before).text,
                      after_mark, human_bytes((double)after).text);
    else if (streq(measure, field_name(FIELD_TIME_NS)))
        buffer_printf(out, "%s%s in faults before, %s%s after", before_mark,
                      human_duration((double)before).text, after_mark, human_duration((double)after).text);
    else
        buffer_printf(out, "%s%s %sfaults before, %s%s after", before_mark, human_count(before).text,
                      streq(measure, field_name(FIELD_MAJOR)) ? "major " : "", after_mark,
                      human_count(after).text);
    if (before)
        buffer_printf(out, " (%s%+.1f%%)", estimate_mark(totals, FIELD_DELTA),
                      row_number(totals, FIELD_DELTA) * 100 / (double)before);
}

static void append_resident(struct buffer *out, const struct row *totals)
{
    int64_t processes = row_integer(totals, FIELD_PROCESSES);

    cell_append(out, totals, FIELD_RESIDENT_BYTES);
    buffer_printf(out, " resident in %s process%s", human_count(processes).text, processes == 1 ? "" : "es");
    if (!row_knows(totals, FIELD_KERNEL_BYTES))
        return;
    buffer_printf(out, "; the kernel counts ");
    cell_append(out, totals, FIELD_KERNEL_BYTES);
    buffer_printf(out, ", of which ");
    cell_append(out, totals, FIELD_UNATTRIBUTED_BYTES);
    buffer_printf(out, " is unattributed");
}

void prose_append_totals(struct buffer *out, const struct answer *answer)
{
    const struct row *totals = answer->totals;

    if (row_knows(totals, FIELD_DELTA))
        append_change(out, totals, row_text(answer->about, FIELD_MEASURE) ?: "");
    if (row_knows(totals, FIELD_RESIDENT_BYTES))
        append_resident(out, totals);
    if (!row_knows(totals, FIELD_FAULTS))
        return;
    buffer_printf(out, "%s%s ", estimate_mark(totals, FIELD_FAULTS),
                  human_count(row_integer(totals, FIELD_FAULTS)).text);
    text_append_printable(out, row_text(answer->about, FIELD_COUNTS) ?: "faults");
    if (row_knows(totals, FIELD_MAJOR))
        buffer_printf(out, ", %s%s major", estimate_mark(totals, FIELD_MAJOR),
                      human_count(row_integer(totals, FIELD_MAJOR)).text);
    if (row_knows(totals, FIELD_TIME_NS))
        buffer_printf(out, ", %s%s in faults", estimate_mark(totals, FIELD_TIME_NS),
                      human_duration(row_number(totals, FIELD_TIME_NS)).text);
    if (row_integer(totals, FIELD_UNTRACED))
        buffer_printf(out, ", %s untraced", human_count(row_integer(totals, FIELD_UNTRACED)).text);
    if (row_knows(totals, FIELD_LOST))
        buffer_printf(out, ", %s lost", human_count(row_integer(totals, FIELD_LOST)).text);
}

void prose_append_frame(struct buffer *out, const struct row *frame, size_t width)
{
    AUTO_BUFFER struct buffer name = {0}, place = {0};
    bool names_object = strstr(row_text(frame, FIELD_FUNCTION) ?: "", "+0x");
    const char *where =
        row_text(frame, FIELD_SOURCE) ?: (names_object ? NULL : row_text(frame, FIELD_OBJECT));

    value_append(&name, frame, row_knows(frame, FIELD_FUNCTION) ? FIELD_FUNCTION : FIELD_IP);
    buffer_printf(&place, "%s", where ? "  " : "");
    text_append_printable(&place, path_basename(where ?: ""));
    buffer_printf(&place, "%s", row_flag(frame, FIELD_INLINED) ? " (inlined)" : "");
    if (name.error || place.error)
        return;

    size_t place_width = MIN(text_width(place.data ?: ""), width / 2);
    append_function(out, name.size ? name.data : "?", width - place_width);
    append_start(out, place.data ?: "", place_width);
}

static void append_stack(struct buffer *out, const struct row *row, enum field_id field, size_t width)
{
    const struct row_list *frames = row_items(row, field);
    size_t indent = DETAIL_INDENT + (field == FIELD_STACK ? 0 : 2);

    if (frames->count && field != FIELD_STACK)
        buffer_printf(out, "%*s%s:\n", DETAIL_INDENT, "", field_name(field));
    for (size_t i = 0; i < frames->count; i++) {
        buffer_printf(out, "%*s", (int)indent, "");
        prose_append_frame(out, frames->items[i], width - MIN(indent, width));
        buffer_append(out, "\n", 1);
    }
    if (frames->count && field == FIELD_STACK && !row_flag(row, FIELD_COMPLETE))
        buffer_printf(out, "%*s[incomplete]\n", DETAIL_INDENT, "");
}

/* Numbers first, so that they line up. */
static void append_item(struct buffer *out, const struct row *item, const char *mark, size_t width)
{
    AUTO_BUFFER struct buffer numbers = {0}, text = {0};

    ROW_FOREACH (item, field) {
        if (!type_is_integer(row_get(item, field).type)) {
            cell_append(&text, item, field);
            continue;
        }

        struct word number = human_count(row_integer(item, field));
        buffer_printf(&numbers, "%*s%s %s ", MAX(9 - (int)strlen(number.text), 0), mark, number.text,
                      field_name(field));
    }

    const char *path = text.data ?: "";
    size_t room = width - MIN(numbers.size + DETAIL_INDENT + strlen(" by "), width);
    buffer_printf(out, "%*s%s by ", DETAIL_INDENT, "", numbers.data ?: "");
    append_end(out, width == SIZE_MAX ? path : path_basename(path), room);
    buffer_append(out, "\n", 1);
}

void prose_append_details(struct buffer *out, const enum field_id *columns, const struct row *row,
                          size_t width)
{
    FIELDS_FOREACH (columns, field) {
        struct value value = row_get(row, *field);

        if (value.type == VALUE_STACK)
            append_stack(out, row, *field, width);
        for (size_t i = 0; value.type == VALUE_LIST && i < value.list->count; i++)
            append_item(out, value.list->items[i], estimate_mark(row, FIELD_COUNT), width);
    }
}
