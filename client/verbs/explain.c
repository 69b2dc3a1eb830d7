/* faultctl explain: findings, as paragraphs for people and as rows for programs. */
#include "explain/explain.h"

#include "base/text.h"
#include "cli/verb.h"
#include "input/load.h"
#include "output/destination.h"
#include "output/render.h"
#include "text/cells.h"
#include "text/prose.h"
#include "text/words.h"

#include <errno.h>

#define INDENT 3
#define TEXT_COLUMN 16
#define WIDEST_PROSE 100
#define FRAMES_SHOWN 10

struct page {
    struct buffer text;
    size_t width;
    bool whole_stacks;
};

static void append_label(struct page *page, const char *label)
{
    buffer_printf(&page->text, "%*s%-*s", INDENT, "", TEXT_COLUMN - INDENT, label);
}

static void append_paragraph(struct page *page, const char *label, const char *text, size_t without_last)
{
    AUTO_BUFFER struct buffer printable = {0};

    text_append_printable(&printable, text ?: "");
    if (printable.size <= without_last)
        return;
    printable.data[printable.size - without_last] = '\0';
    append_label(page, label);
    append_wrapped(&page->text, printable.data, TEXT_COLUMN, TEXT_COLUMN, MIN(page->width, WIDEST_PROSE));
    buffer_append(&page->text, "\n", 1);
}

/* Settings end the advice. They get a line of their own, never wrapped, so that they can be pasted. */
static void append_advice(struct page *page, const struct row *row)
{
    const char *settings = row_text(row, FIELD_SETTINGS);

    append_paragraph(page, "fix:", row_text(row, FIELD_ADVICE), settings ? strlen(settings) + 1 : 0);
    if (settings)
        buffer_printf(&page->text, "%*s%s\n", TEXT_COLUMN + 2, "", settings);
}

/* An allocator's own frames can be many, so a cut comes only after the program's. */
static size_t frames_to_show(const struct page *page, const struct row_list *stack)
{
    const char *program = row_text(row_list_at(stack, stack->count - 1), FIELD_OBJECT) ?: "";
    size_t first_own = 0;

    while (first_own < stack->count && !streq(row_text(stack->items[first_own], FIELD_OBJECT) ?: "", program))
        first_own++;
    return page->whole_stacks ? stack->count : MIN(stack->count, first_own + FRAMES_SHOWN);
}

static void append_stack(struct page *page, const char *label, const struct row_list *stack)
{
    size_t shown = frames_to_show(page, stack);

    for (size_t i = 0; i < shown; i++) {
        append_label(page, i ? "" : label);
        prose_append_frame(&page->text, stack->items[i], MAX(page->width, 2 * TEXT_COLUMN) - TEXT_COLUMN);
        buffer_append(&page->text, "\n", 1);
    }
    if (shown < stack->count)
        buffer_printf(&page->text, "%*s(%zu more; --stacks shows all)\n", TEXT_COLUMN, "",
                      stack->count - shown);
}

static void append_finding(struct page *page, size_t rank, const struct row *row)
{
    buffer_printf(&page->text, "%zu. %s in ", rank, row_text(row, FIELD_ID));
    value_append(&page->text, row, FIELD_COMM);
    if (row_knows(row, FIELD_PID))
        buffer_printf(&page->text, " (%llu)", (unsigned long long)row_integer(row, FIELD_PID));
    buffer_printf(&page->text, ": %s%s in %s%s faults, %s%.0f%% of its time\n",
                  estimate_mark(row, FIELD_TIME_NS), human_duration(row_number(row, FIELD_TIME_NS)).text,
                  estimate_mark(row, FIELD_FAULTS), human_count(row_integer(row, FIELD_FAULTS)).text,
                  estimate_mark(row, FIELD_PERCENT), row_number(row, FIELD_PERCENT));
    append_paragraph(page, "evidence:", row_text(row, FIELD_SUMMARY), 0);
    append_stack(page, "faults at:", row_items(row, FIELD_STACK));
    append_stack(page, "released by:", row_items(row, FIELD_RELEASED_BY));
    append_advice(page, row);
    if (row_integer(row, FIELD_SAVING_NS)) {
        append_label(page, "saving:");
        buffer_printf(&page->text, "~%s\n", human_duration(row_number(row, FIELD_SAVING_NS)).text);
    }
    append_paragraph(page, "price:", row_text(row, FIELD_TRADEOFF), 0);
    buffer_append(&page->text, "\n", 1);
}

static int print_findings(struct call *call, const struct answer *answer)
{
    AUTO_DESTINATION struct destination destination = {0};
    AUTO_STRING_LIST struct string_list caveats = {0};
    const struct row_list *rows = &answer->rows;
    int r = answer_caveats(answer, &caveats) ?: destination_open(call, &destination);

    if (r < 0)
        return r;

    struct page page = {.width = destination_width(&destination), .whole_stacks = call_has(call, "stacks")};
    prose_append_totals(&page.text, answer);
    buffer_printf(&page.text, "\n\n%s", rows->count ? "" : "No findings.\n");
    bool has_estimates = row_has_estimates(answer->totals);
    for (size_t i = 0; i < rows->count; i++) {
        append_finding(&page, i + 1, rows->items[i]);
        has_estimates |= row_has_estimates(rows->items[i]);
    }
    if (has_estimates)
        string_list_add(&caveats, ESTIMATE_LEGEND);
    if (answer->row_count > rows->count)
        buffer_printf(&page.text, "(%zu of %s findings; -n 0 shows all)\n", rows->count,
                      human_count(answer->row_count).text);
    for (size_t i = 0; i < caveats.count; i++)
        append_paragraph(&page, "note:", caveats.items[i], 0);
    r = destination_write(call, &destination, &page.text);
    buffer_release(&page.text);
    return r ?: destination_commit(call, &destination);
}

static int run_explain(struct call *call)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = load_profile(call, 0, &profile);

    if (r < 0)
        return r;
    r = explain_answer(profile, call->query, &answer);
    if (r == -ENODATA)
        return error_set(
            &call->error, r,
            "these faults have no time or cause; explain needs faultd's --capture timing or stacks");
    if (r < 0)
        return r;
    return call->format == &format_table ? print_findings(call, answer) : render_answer(call, answer);
}

static const struct option_spec options[] = {
    {"stacks", 0, NULL, "in a table, show every frame of each stack"},
    {0},
};

VERB(.name = "explain", .position = 35, .operands = "[FILE...]",
     .summary = "diagnoses, with evidence and a fix",
     .description = "Says why each process faults and what to do about it. Findings are ranked by\n"
                    "time lost; each has its evidence, the faulting stack, a fix and the fix's price.\n"
                    "Faults that cost a negligible share of a process's time are no finding.",
     .examples = "  faultctl explain --since 10m\n"
                 "  faultctl run --save job.faults -- ./job && faultctl explain job.faults",
     .groups = OPTIONS_READING, .options = options, .run = run_explain);
