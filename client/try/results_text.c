/* Writes the outcome of `try` for people. */
#include "base/text.h"
#include "text/cells.h"
#include "text/words.h"
#include "try/results.h"

#define INDENT 3
#define WIDEST_PROSE 100
#define COLUMN_WIDTH 34
#define NEEDS_NO_QUOTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,:=/@%"

static void append_paragraph(struct buffer *out, size_t indent, const char *label, const char *text,
                             size_t width)
{
    AUTO_BUFFER struct buffer printable = {0};
    size_t column = indent + strlen(label);

    if (!text)
        return;
    text_append_printable(&printable, text);
    buffer_printf(out, "%*s%s", (int)indent, "", label);
    append_wrapped(out, printable.data ?: "", column, column, MIN(width, WIDEST_PROSE));
    buffer_append(out, "\n", 1);
}

static const struct row *record_of(const struct row *row, enum field_id field)
{
    return row_list_at(row_items(row, field), 0);
}

static void append_spread(struct buffer *out, const struct row *side, enum field_id field)
{
    size_t start = out->size;

    cell_append(out, side, field);
    buffer_printf(out, " (");
    cell_append(out, record_of(side, FIELD_MIN), field);
    buffer_printf(out, " to ");
    cell_append(out, record_of(side, FIELD_MAX), field);
    buffer_printf(out, ")%*s", (int)MAX(COLUMN_WIDTH - (ssize_t)(out->size - start) - 1, 1), "");
}

static void append_measurements(struct buffer *out, const struct row *before, const struct row *after)
{
    static const struct {
        const char *label;
        enum field_id field;
    } lines[] = {{"wall time", FIELD_WALL_NS},
                 {"CPU time", FIELD_CPU_NS},
                 {"faults", FIELD_FAULTS},
                 {"peak memory", FIELD_PEAK_RSS_BYTES}};

    buffer_printf(out, "%*s%-13s%-*s%-*s%s\n", INDENT, "", "", COLUMN_WIDTH, "without: median (range)",
                  COLUMN_WIDTH, "with it", "change");
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        double old = row_number(before, lines[i].field), new = row_number(after, lines[i].field);

        buffer_printf(out, "%*s%-13s", INDENT, "", lines[i].label);
        append_spread(out, before, lines[i].field);
        append_spread(out, after, lines[i].field);
        buffer_printf(out, "%+5.1f%%\n", 100 * (new - old) / MAX(old, 1));
    }
}

static void append_outcome(struct buffer *out, size_t rank, const struct row *row, size_t width)
{
    const struct row *after = record_of(row, FIELD_WITH_SETTING);
    AUTO_BUFFER struct buffer verdict = {0};

    buffer_printf(out, "\n%zu. %s: ", rank, row_text(row, FIELD_VERDICT));
    value_append(out, row, FIELD_SETTINGS);
    buffer_append(out, "\n", 1);
    buffer_printf(&verdict, "%s", row_text(row, FIELD_SUMMARY));
    if (row_knows(row, FIELD_SAVING_NS))
        buffer_printf(&verdict, " The finding %s had predicted a saving of ~%s.", row_text(row, FIELD_ID),
                      human_duration(row_number(row, FIELD_SAVING_NS)).text);
    append_paragraph(out, INDENT, "", verdict.data, width);
    if (row_knows(after, FIELD_WALL_NS))
        append_measurements(out, record_of(row, FIELD_WITHOUT_SETTING), after);
    if (streq(row_text(row, FIELD_VERDICT), "better"))
        append_paragraph(out, INDENT, "price:       ", row_text(row, FIELD_TRADEOFF), width);
}

/* With control characters it takes the $'...' of bash and zsh, so that a terminal only shows them. */
static void append_quoted(struct buffer *out, const char *word)
{
    AUTO_BUFFER struct buffer printable = {0}, escaped = {0};

    if (*word && !word[strspn(word, NEEDS_NO_QUOTES)]) {
        buffer_printf(out, "%s", word);
        return;
    }
    text_append_printable(&printable, word);

    bool is_plain = streq(printable.data ?: "", word);
    for (const char *c = word; *c; c++) {
        if (*c == '\'')
            buffer_printf(&escaped, is_plain ? "'\\''" : "\\'");
        else if (!is_plain && (*c == '\\' || *c < ' ' || *c > '~'))
            buffer_printf(&escaped, "\\x%02x", (unsigned char)*c);
        else
            buffer_append(&escaped, c, 1);
    }
    buffer_printf(out, "%s'%s'", is_plain ? "" : "$", escaped.data ?: "");
}

static void append_line_to_paste(struct buffer *out, const struct row *best, char *const *assignments,
                                 char *const *command)
{
    buffer_printf(out, "\nTo use the best setting:\n%*s", INDENT, "");
    for (; assignments < command; assignments++) {
        size_t size = assigned_name_size(*assignments) + 1;

        buffer_append(out, *assignments, size);
        append_quoted(out, *assignments + size);
        buffer_append(out, " ", 1);
    }
    value_append(out, best, FIELD_SETTINGS);
    for (; *command; command++) {
        buffer_append(out, " ", 1);
        append_quoted(out, *command);
    }
    buffer_append(out, "\n", 1);
}

void results_append_text(struct buffer *out, const struct answer *answer, char *const *assignments,
                         char *const *command, size_t width)
{
    const struct row *best = row_list_at(&answer->rows, 0);

    for (size_t i = 0; i < answer->rows.count; i++)
        append_outcome(out, i + 1, answer->rows.items[i], width);
    buffer_append(out, "\n", answer->notes.count > 0);
    for (size_t i = 0; i < answer->notes.count; i++)
        append_paragraph(out, 0, "note: ", answer->notes.items[i], width);
    if (!best)
        buffer_printf(out, "\nThere is no setting to try.\n");
    else if (streq(row_text(best, FIELD_VERDICT), "better"))
        append_line_to_paste(out, best, assignments, command);
    else
        buffer_printf(out, "\nNo setting made it clearly faster.\n");
}
