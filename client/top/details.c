/* Draws what does not fit into the list: the selected row in full, and the help. */
#include "base/text.h"
#include "output/cells.h"
#include "output/prose.h"
#include "output/words.h"
#include "top/frame.h"

#define LABEL_WIDTH 10

static void append_stack(struct buffer *out, json_t *row, const char *field, size_t width, size_t lines)
{
    json_t *stack = json_object_get(row, field);
    size_t count = json_array_size(stack), room = lines - MIN(count_lines(out), lines);
    bool is_own = streq(field, "stack"),
         incomplete = is_own && json_is_false(json_object_get(row, "complete"));

    for (size_t i = 0; i < count && i < room; i++) {
        buffer_printf(out, FAINT "%-*s" PLAIN, LABEL_WIDTH, i ? "" : (is_own ? "stack" : "released"));
        if (i + 1 == room && count + incomplete > room)
            buffer_printf(out, FAINT "Enter shows all %zu frames%s", count,
                          incomplete ? " (incomplete)" : "");
        else
            prose_append_frame(out, json_array_get(stack, i), width - LABEL_WIDTH);
        buffer_printf(out, "\n");
    }
    if (incomplete && count < room)
        buffer_printf(out, FAINT "%*s[incomplete]\n", LABEL_WIDTH, "");
}

static const char *label_of(const char *field)
{
    static const char *const labels[][2] = {
        {"caller_source", "source"}, {"instruction", "code"}, {"summary", "evidence"},
        {"advice", "fix"},           {"settings", ""},        {"tradeoff", "price"}};

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        if (streq(labels[i][0], field))
            return labels[i][1];
    return field;
}

void compose_details(const struct top *top, json_t *row, size_t width, size_t lines, struct buffer *out)
{
    char name[32];

    if (width < 2 * LABEL_WIDTH)
        return;
    for (const char *list = top->level->details; next_name(&list, name);) {
        AUTO_BUFFER struct buffer value = {0};
        struct cell_style style = cell_style_of(name);

        if (value_is_stack(json_object_get(row, name)))
            append_stack(out, row, name, width, lines);
        if (!has_field(row, name) || json_is_array(json_object_get(row, name)))
            continue;
        cell_append(&value, &style, row);
        if (streq(name, "instruction") && has_field(row, "ip"))
            buffer_printf(&value, "  at %s", text_field(row, "ip") ?: "");
        /* The settings that end the advice get a line of their own. */
        if (streq(name, "advice") && has_field(row, "settings") && value.data &&
            ends_with(value.data, text_field(row, "settings") ?: ""))
            value.data[value.size - strlen(text_field(row, "settings") ?: "")] = '\0';
        buffer_printf(out, FAINT "%-*s%s", LABEL_WIDTH, label_of(name),
                      streq(name, "settings") ? BOLD : PLAIN);
        if (style.type == CELL_FUNCTION)
            append_function(out, value.data ?: "", width - LABEL_WIDTH);
        else if (style.type == CELL_PATH)
            append_end(out, value.data ?: "", width - LABEL_WIDTH);
        else
            append_wrapped(out, value.data ?: "", LABEL_WIDTH, LABEL_WIDTH, width);
        buffer_printf(out, "\n");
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
