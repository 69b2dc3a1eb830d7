/* faultctl explain: findings, as paragraphs for people and as rows for programs. */
#include "explain/explain.h"

#include "cli/verb.h"
#include "input/load.h"
#include "output/destination.h"
#include "output/render.h"
#include "text/cells.h"
#include "text/finding.h"
#include "text/prose.h"
#include "text/users_frame.h"
#include "text/words.h"

#include <errno.h>

#define TEXT_COLUMN 16
#define WIDEST_PROSE 100
#define FRAMES_SHOWN 10

struct page {
    struct paragraphs out;
    size_t width; /* for stacks, which may be wider than prose */
    bool whole_stacks;
};

/* An allocator's own frames can be many, so a cut comes only after the program's. */
static size_t frames_to_show(const struct page *page, const struct row_list *stack)
{
    const char *program = row_text(row_list_at(stack, stack->count - 1), FIELD_OBJECT) ?: "";
    size_t first_own = 0;

    while (first_own < stack->count && !streq(row_text(stack->items[first_own], FIELD_OBJECT) ?: "", program))
        first_own++;
    return page->whole_stacks ? stack->count : MIN(stack->count, first_own + FRAMES_SHOWN);
}

static void append_frame(struct page *page, const char *label, const struct row *frame)
{
    paragraph_start(&page->out, label);
    prose_append_frame(&page->out.text, frame, MAX(page->width, 2 * TEXT_COLUMN) - TEXT_COLUMN);
    buffer_append(&page->out.text, "\n", 1);
}

/* The user's own line is shown even if it lies beyond the cut. */
static void append_stack(struct page *page, const char *label, const struct row_list *stack)
{
    size_t shown = frames_to_show(page, stack), users = users_frame_index(stack);

    for (size_t i = 0; i < shown; i++)
        append_frame(page, i ? "" : label, stack->items[i]);
    if (users >= shown && users < stack->count) {
        if (users > shown)
            buffer_printf(&page->out.text, "%*s(%zu more)\n", TEXT_COLUMN, "", users - shown);
        append_frame(page, "", stack->items[users]);
        shown = users + 1;
    }
    if (shown < stack->count)
        buffer_printf(&page->out.text, "%*s(%zu more; --stacks shows all)\n", TEXT_COLUMN, "",
                      stack->count - shown);
}

static void append_finding(struct page *page, size_t rank, const struct row *row)
{
    finding_append_heading(&page->out, rank, row);
    paragraph_append(&page->out, "evidence:", row_text(row, FIELD_SUMMARY));
    append_stack(page,
                 row_knows(row, FIELD_GROWTH_RATE) ? "grows at:" : "faults at:", row_items(row, FIELD_STACK));
    append_stack(page, "released by:", row_items(row, FIELD_RELEASED_BY));
    finding_append_fix(&page->out, row);
    paragraph_append(&page->out, "price:", row_text(row, FIELD_TRADEOFF));
    buffer_append(&page->out.text, "\n", 1);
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
    page.out = (struct paragraphs){.column = TEXT_COLUMN, .width = MIN(page.width, WIDEST_PROSE)};
    prose_append_totals(&page.out.text, answer);
    buffer_printf(&page.out.text, "\n\n%s", rows->count ? "" : "No findings.\n");
    bool has_estimates = row_has_estimates(answer->totals);
    for (size_t i = 0; i < rows->count; i++) {
        append_finding(&page, i + 1, rows->items[i]);
        has_estimates |= row_has_estimates(rows->items[i]);
    }
    if (has_estimates)
        string_list_add(&caveats, ESTIMATE_LEGEND);
    if (answer->row_count > rows->count)
        buffer_printf(&page.out.text, "(%zu of %s findings; -n 0 shows all)\n", rows->count,
                      human_count(answer->row_count).text);
    for (size_t i = 0; i < caveats.count; i++)
        paragraph_append(&page.out, "note:", caveats.items[i]);
    r = destination_write(call, &destination, &page.out.text);
    buffer_release(&page.out.text);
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
