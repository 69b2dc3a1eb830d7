#include "text/finding.h"

#include "base/text.h"
#include "text/cells.h"
#include "text/words.h"

void paragraph_start(struct paragraphs *out, const char *label)
{
    buffer_printf(&out->text, "%*s%-*s", PARAGRAPH_INDENT, "", (int)out->column - PARAGRAPH_INDENT, label);
}

void paragraph_append(struct paragraphs *out, const char *label, const char *text)
{
    AUTO_BUFFER struct buffer printable = {0};

    text_append_printable(&printable, text ?: "");
    if (!printable.size)
        return;
    paragraph_start(out, label);
    append_wrapped(&out->text, printable.data, out->column, out->column, out->width);
    buffer_append(&out->text, "\n", 1);
}

static void append_cost(struct buffer *line, const struct row *finding)
{
    buffer_printf(line, "%s%s in %s%s faults, %s%.0f%% of its time", estimate_mark(finding, FIELD_TIME_NS),
                  human_duration(row_number(finding, FIELD_TIME_NS)).text,
                  estimate_mark(finding, FIELD_FAULTS), human_count(row_integer(finding, FIELD_FAULTS)).text,
                  estimate_mark(finding, FIELD_PERCENT), row_number(finding, FIELD_PERCENT));
}

void finding_append_growth(struct buffer *line, const struct row *finding)
{
    buffer_printf(line, "~%s/s", human_bytes(row_number(finding, FIELD_GROWTH_RATE)).text);
    if (row_knows(finding, FIELD_TIME_LEFT_NS))
        buffer_printf(line, ", at its limit in ~%s",
                      human_period(row_number(finding, FIELD_TIME_LEFT_NS)).text);
}

void finding_append_heading(struct paragraphs *out, size_t rank, const struct row *finding)
{
    AUTO_BUFFER struct buffer line = {0};

    buffer_printf(&line, "%zu. %s in ", rank, row_text(finding, FIELD_ID));
    value_append(&line, finding, FIELD_COMM);
    if (row_knows(finding, FIELD_PID))
        buffer_printf(&line, " (%llu)", (unsigned long long)row_integer(finding, FIELD_PID));
    buffer_printf(&line, ": ");
    (row_knows(finding, FIELD_GROWTH_RATE) ? finding_append_growth : append_cost)(&line, finding);
    append_wrapped(&out->text, line.data ?: "", 0, PARAGRAPH_INDENT, out->width);
    buffer_append(&out->text, "\n", 1);
}

/* Settings end the advice. They get a line of their own, never wrapped, so that they can be pasted. */
void finding_append_fix(struct paragraphs *out, const struct row *finding)
{
    const char *advice = row_text(finding, FIELD_ADVICE) ?: "", *settings = row_text(finding, FIELD_SETTINGS);
    AUTO_BUFFER struct buffer words = {0};

    buffer_append(&words, advice, strlen(advice) - strlen(settings ?: ""));
    paragraph_append(out, "fix:", words.data);
    if (settings) {
        paragraph_start(out, "");
        buffer_printf(&out->text, "  ");
        text_append_printable(&out->text, settings);
        buffer_append(&out->text, "\n", 1);
    }
    if (row_integer(finding, FIELD_SAVING_NS)) {
        paragraph_start(out, "saving:");
        buffer_printf(&out->text, "~%s\n", human_duration(row_number(finding, FIELD_SAVING_NS)).text);
    }
}
