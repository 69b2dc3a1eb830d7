/* Draws what does not fit into the list: the selected row in full, and the help. */
#include "base/text.h"
#include "text/cells.h"
#include "text/prose.h"
#include "text/words.h"
#include "top/frame.h"

#define LABEL_WIDTH 10

static const char *label_of(enum field_id field)
{
    return field_describe(field)->label ?: field_name(field);
}

static void append_stack(struct buffer *out, const struct row *row, enum field_id field, size_t width,
                         size_t lines)
{
    const struct row_list *stack = row_items(row, field);
    size_t count = stack->count, room = lines - MIN(count_lines(out), lines);
    bool incomplete =
        field == FIELD_STACK && row_knows(row, FIELD_COMPLETE) && !row_flag(row, FIELD_COMPLETE);

    for (size_t i = 0; i < count && i < room; i++) {
        buffer_printf(out, FAINT "%-*s" PLAIN, LABEL_WIDTH, i ? "" : label_of(field));
        if (i + 1 == room && count + incomplete > room)
            buffer_printf(out, FAINT "Enter shows all %zu frames%s", count,
                          incomplete ? " (incomplete)" : "");
        else
            prose_append_frame(out, stack->items[i], width - LABEL_WIDTH);
        buffer_printf(out, "\n");
    }
    if (incomplete && count < room)
        buffer_printf(out, FAINT "%*s[incomplete]\n", LABEL_WIDTH, "");
}

static void append_field(struct buffer *out, const struct row *row, enum field_id field, size_t width)
{
    AUTO_BUFFER struct buffer value = {0};
    enum value_type type = field_describe(field)->type;
    const char *settings = row_text(row, FIELD_SETTINGS);

    cell_append(&value, row, field);
    if (field == FIELD_INSTRUCTION && row_knows(row, FIELD_IP)) {
        buffer_printf(&value, "  at ");
        value_append(&value, row, FIELD_IP);
    }
    /* The settings that end the advice get a line of their own. */
    if (field == FIELD_ADVICE && settings && value.data && ends_with(value.data, settings))
        value.data[value.size - strlen(settings)] = '\0';
    buffer_printf(out, FAINT "%-*s%s", LABEL_WIDTH, label_of(field), field == FIELD_SETTINGS ? BOLD : PLAIN);
    if (type == VALUE_FUNCTION)
        append_function(out, value.data ?: "", width - LABEL_WIDTH);
    else if (type == VALUE_PATH)
        append_end(out, value.data ?: "", width - LABEL_WIDTH);
    else
        append_wrapped(out, value.data ?: "", LABEL_WIDTH, LABEL_WIDTH, width);
    buffer_printf(out, "\n");
}

void compose_details(const struct top *top, const struct row *row, size_t width, size_t lines,
                     struct buffer *out)
{
    if (width < 2 * LABEL_WIDTH)
        return;
    FIELDS_FOREACH (top->level->details, field) {
        if (row_get(row, *field).type == VALUE_STACK)
            append_stack(out, row, *field, width, lines);
        else if (row_knows(row, *field))
            append_field(out, row, *field, width);
    }
}

void compose_help(struct frame *frame)
{
    static const char *const keys[][2] = {
        {"Up Down j k", "move; also PgUp, PgDn, Home and End"},
        {"Enter", "go in: unit > process > site > caller > stack and source"},
        {"Esc Backspace", "go back, or clear the search"},
        {"1-6 Tab", "switch tabs; a chosen unit or process stays chosen"},
        {"u", "start from units, or from processes"},
        {"c t m", "sort by count, time or major faults"},
        {"/", "search the list"},
        {"p Space", "pause, or go on"},
        {"Left Right [ ]", "step back or forward through history"},
        {"{ }  < >", "the same by a minute, and by an hour"},
        {"g", "go to a time, such as 03:12, 2026-05-04T03:12 or 90m"},
        {"l", "back to the present, or to the whole file"},
        {"s", "save a snapshot in the current folder"},
        {"q", "quit"},
    };

    buffer_printf(&frame->text, BAR " faultd  keys\n\n");
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        buffer_printf(&frame->text, "  " ACCENT "%-16s" PLAIN "%s\n", keys[i][0], keys[i][1]);
    buffer_printf(&frame->text,
                  "\n  Rates are of the last seconds; the other columns are totals. What is faulting\n"
                  "  now comes first, and exited processes are dim. ~ marks an estimate, and -\n"
                  "  what is not known. \"detail\" is the share of faults whose own stack and time\n"
                  "  were taken. Lost faults were seen by the kernel side but are in no row.\n\n  " FAINT
                  "Any key closes this help.\n");
}
