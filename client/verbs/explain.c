/* faultctl explain: findings, as paragraphs for people and as rows for programs. */
#include "explain/explain.h"

#include "cli/verb.h"
#include "input/load.h"
#include "output/cells.h"
#include "output/destination.h"
#include "output/prose.h"
#include "output/render.h"
#include "output/words.h"
#include "views/answer.h"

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

static void append_paragraph(struct page *page, const char *label, json_t *value, size_t without_last)
{
    AUTO_BUFFER struct buffer printable = {0};

    value_append(&printable, value);
    if (printable.size <= without_last)
        return;
    printable.data[printable.size - without_last] = '\0';
    append_label(page, label);
    append_wrapped(&page->text, printable.data, TEXT_COLUMN, TEXT_COLUMN, MIN(page->width, WIDEST_PROSE));
    buffer_append(&page->text, "\n", 1);
}

/* Settings end the advice. They get a line of their own, never wrapped, so that they can be pasted. */
static void append_advice(struct page *page, json_t *row)
{
    const char *settings = text_field(row, "settings");

    append_paragraph(page, "fix:", json_object_get(row, "advice"), settings ? strlen(settings) + 1 : 0);
    if (settings)
        buffer_printf(&page->text, "%*s%s\n", TEXT_COLUMN + 2, "", settings);
}

/* An allocator's own frames can be many, so a cut comes only after the program's. */
static size_t frames_to_show(const struct page *page, json_t *stack)
{
    size_t count = json_array_size(stack), first_foreign = 0;
    json_t *outermost = json_array_get(stack, count - 1);

    while (first_foreign < count &&
           !json_equal(json_object_get(json_array_get(stack, first_foreign), "object"),
                       json_object_get(outermost, "object")))
        first_foreign++;
    return page->whole_stacks ? count : MIN(count, first_foreign % MAX(count, 1) + FRAMES_SHOWN);
}

static void append_stack(struct page *page, const char *label, json_t *stack)
{
    size_t shown = frames_to_show(page, stack);

    for (size_t i = 0; i < shown; i++) {
        append_label(page, i ? "" : label);
        prose_append_frame(&page->text, json_array_get(stack, i),
                           MAX(page->width, 2 * TEXT_COLUMN) - TEXT_COLUMN);
        buffer_append(&page->text, "\n", 1);
    }
    if (shown < json_array_size(stack))
        buffer_printf(&page->text, "%*s(%zu more; --stacks shows all)\n", TEXT_COLUMN, "",
                      json_array_size(stack) - shown);
}

static void append_finding(struct page *page, size_t rank, json_t *row)
{
    buffer_printf(&page->text, "%zu. %s in ", rank, text_field(row, "id"));
    value_append(&page->text, json_object_get(row, "comm"));
    if (has_field(row, "pid"))
        buffer_printf(&page->text, " (%llu)", (unsigned long long)count_field(row, "pid"));
    buffer_printf(&page->text, ": %s%s in %s%s faults, %s%.0f%% of its time\n", estimate_mark(row, "time_ns"),
                  human_duration(number_field(row, "time_ns")).text, estimate_mark(row, "faults"),
                  human_count(count_field(row, "faults")).text, estimate_mark(row, "percent"),
                  number_field(row, "percent"));
    append_paragraph(page, "evidence:", json_object_get(row, "summary"), 0);
    append_stack(page, "faults at:", json_object_get(row, "stack"));
    append_stack(page, "released by:", json_object_get(row, "released_by"));
    append_advice(page, row);
    append_paragraph(page, "price:", json_object_get(row, "tradeoff"), 0);
    buffer_append(&page->text, "\n", 1);
}

static int print_findings(struct call *call, json_t *answer)
{
    AUTO_DESTINATION struct destination destination = {0};
    AUTO(json_decref) json_t *caveats = answer_caveats(answer);
    json_t *rows = json_object_get(answer, "rows");
    int r = destination_open(call, &destination);

    if (r < 0)
        return r;

    struct page page = {.width = destination_width(&destination), .whole_stacks = call_has(call, "stacks")};
    prose_append_totals(&page.text, answer);
    buffer_printf(&page.text, "\n\n%s", json_array_size(rows) ? "" : "No findings.\n");
    bool has_estimates = lists_estimates(json_object_get(answer, "totals"));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        append_finding(&page, i + 1, json_array_get(rows, i));
        has_estimates |= lists_estimates(json_array_get(rows, i));
    }
    if (has_estimates)
        json_array_append_new(caveats, json_string(ESTIMATE_LEGEND));
    if (count_field(answer, "row_count") > json_array_size(rows))
        buffer_printf(&page.text, "(%zu of %s findings; -n 0 shows all)\n", json_array_size(rows),
                      human_count(count_field(answer, "row_count")).text);
    for (size_t i = 0; i < json_array_size(caveats); i++)
        append_paragraph(&page, "note:", json_array_get(caveats, i), 0);
    r = page.text.error;
    if (r >= 0)
        fwrite(page.text.data, 1, page.text.size, destination.stream);
    buffer_release(&page.text);
    return r ?: destination_commit(call, &destination);
}

static int run_explain(struct call *call)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(json_decref) json_t *answer = NULL;
    int r = load_profile(call, 0, &profile);

    if (r < 0)
        return r;
    r = explain_to_json(profile, call->query, &answer);
    if (r == -ENODATA)
        return error_set(
            &call->error, r,
            "these faults have no time or cause; explain needs faultd's --capture timing or stacks");
    if (r < 0)
        return r;
    return call->format == FORMAT_TABLE ? print_findings(call, answer) : render_answer(call, answer);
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
