/* Lays out run's one screen. Where it would get too long, it is laid out again with less in it. */
#include "run/overview.h"

#include "base/text.h"
#include "explain/explain.h"
#include "output/destination.h"
#include "query/report.h"
#include "text/cells.h"
#include "text/finding.h"
#include "text/grid.h"
#include "text/prose.h"
#include "text/users_frame.h"
#include "text/words.h"

#include <errno.h>

#define MOST_COLUMNS 120
#define MOST_LINES 38 /* of 40: a failed gate's reason may follow */
#define TEXT_COLUMN 11
#define SHORT_TABLE_ROWS 5
#define LEAST_PERCENT_THAT_MATTERS 10
/* Loading a program takes fewer faults than this. */
#define LEAST_NOTABLE_FAULTS 500
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%"

struct layout {
    size_t findings;
    size_t findings_in_full; /* with their evidence and price */
    size_t rows;
    size_t notes;
};

/* The first that fits is used. */
static const struct layout layouts[] = {
    {3, 3, 5, SIZE_MAX}, {3, 1, 5, SIZE_MAX}, {3, 0, 5, SIZE_MAX}, {2, 0, 5, SIZE_MAX},
    {2, 0, 3, SIZE_MAX}, {1, 0, 3, SIZE_MAX}, {1, 0, 3, 4},        {1, 0, 3, 1},
};

struct overview {
    const struct call *call;
    struct answer *report;
    struct answer *findings; /* NULL if the faults were not timed */
    struct string_list notes;
    bool costs_little; /* the faults that were timed */
    bool has_table;
    struct paragraphs out;
};

static void overview_release(struct overview *overview)
{
    answer_free(overview->report);
    answer_free(overview->findings);
    string_list_release(&overview->notes);
    buffer_release(&overview->out.text);
}

bool overview_is_wanted(const struct call *call)
{
    return call->format == &format_table && !call_has(call, "format") && !call_has(call, "by") &&
           !call_has(call, "per");
}

static bool has_filters(const struct call *call)
{
    for (enum query_option filter = 0; filter < QUERY_BY; filter++)
        if (query_has(call->query, filter))
            return true;
    return false;
}

static size_t finding_count(const struct overview *overview)
{
    return overview->findings ? overview->findings->rows.count : 0;
}

/* Why the faults that were timed do not tell the whole cost; NULL if they do. */
static const char *doubt(const struct overview *overview)
{
    const struct row *totals = overview->report->totals;

    if (row_integer(totals, FIELD_LOST))
        return "some were lost";
    if (row_integer(totals, FIELD_FAULTS) && !row_knows(totals, FIELD_TIME_NS))
        return "they were not timed";
    if (row_integer(totals, FIELD_UNTRACED) >= LEAST_NOTABLE_FAULTS)
        return "untraced faults have no time";
    return NULL;
}

static bool is_negligible(const struct overview *overview)
{
    return overview->costs_little && !doubt(overview) && !finding_count(overview);
}

/* Wraps the text from the line's start, and empties it. */
static void append_line(struct paragraphs *out, struct buffer *text, size_t indent)
{
    append_wrapped(&out->text, text->data ?: "", 0, indent, out->width);
    buffer_append(&out->text, "\n", 1);
    out->text.error = out->text.error ?: text->error;
    buffer_clear(text);
}

/* Growth comes before all other findings. */
static bool only_grows(const struct overview *overview)
{
    size_t count = overview->findings ? overview->findings->rows.count : 0;

    return count && row_knows(overview->findings->rows.items[count - 1], FIELD_GROWTH_RATE);
}

static void append_verdict(struct overview *overview)
{
    const struct row *judged = overview->findings ? overview->findings->totals : NULL;
    double percent = row_number(judged, FIELD_PERCENT);
    bool is_small = overview->costs_little || percent < LEAST_PERCENT_THAT_MATTERS;
    AUTO_BUFFER struct buffer line = {0};

    if (is_negligible(overview)) {
        bool none_match = has_filters(overview->call) && !row_integer(overview->report->totals, FIELD_FAULTS);

        buffer_printf(&line,
                      "%s: ", none_match ? "No faults match the filters" : "Faults are negligible here");
    } else if (is_small && doubt(overview)) {
        buffer_printf(&line, "Cannot tell whether faults matter here: %s.", doubt(overview));
        append_line(&overview->out, &line, 0);
    } else if (is_small && only_grows(overview)) {
        buffer_printf(&line, "Faults cost little here, but memory keeps growing.");
        append_line(&overview->out, &line, 0);
    } else {
        buffer_printf(&line, "Faults matter %shere: they take %s%s%.*f%% of the time.",
                      is_small ? "a little " : "", doubt(overview) ? "at least " : "",
                      estimate_mark(judged, FIELD_PERCENT), percent < LEAST_PERCENT_THAT_MATTERS, percent);
        append_line(&overview->out, &line, 0);
    }
    prose_append_totals(&line, overview->report);
    append_line(&overview->out, &line, 0);
}

/* The frame of the program's own code, or else the one that faulted. NULL without a stack. */
static const struct row *own_frame(const struct row *finding)
{
    const struct row_list *stack = row_items(finding, FIELD_STACK);
    const char *caller = row_text(finding, FIELD_CALLER);
    size_t users = users_frame_index(stack);

    if (users < stack->count) /* Its name alone, such as <module>, may be a library's too. */
        return stack->items[users];
    for (size_t i = 0; caller && i < stack->count; i++)
        if (streq(row_text(stack->items[i], FIELD_FUNCTION) ?: "", caller))
            return stack->items[i];
    return row_list_at(stack, 0);
}

static void append_finding(struct paragraphs *out, size_t rank, const struct row *finding, bool in_full)
{
    const struct row *frame = own_frame(finding);

    buffer_append(&out->text, "\n", 1);
    finding_append_heading(out, rank, finding);
    if (frame) {
        paragraph_start(out, "at:");
        prose_append_frame(&out->text, frame, MAX(out->width, 2 * out->column) - out->column);
        buffer_append(&out->text, "\n", 1);
    }
    paragraph_append(out, "why:", in_full ? row_text(finding, FIELD_SUMMARY) : NULL);
    finding_append_fix(out, finding);
    paragraph_append(out, "price:", in_full ? row_text(finding, FIELD_TRADEOFF) : NULL);
}

static void append_table(struct overview *overview, size_t count)
{
    struct buffer *text = &overview->out.text;
    struct row_list rows = {.items = overview->report->rows.items, .count = count};
    struct grid_options options = {.width = overview->out.width, .query = overview->call->query};
    AUTO(grid_free) struct grid *grid = NULL;

    text->error = text->error ?: grid_new(overview->report, &rows, options, &grid);
    if (text->error)
        return;
    buffer_append(text, "\n", 1);
    grid_append_titles(grid, text);
    for (size_t i = 0; i < rows.count; i++) {
        buffer_append(text, "\n", 1);
        grid_append_row(grid, rows.items[i], text);
    }
    buffer_append(text, "\n", 1);
}

static void append_left_out(struct overview *overview, size_t findings, size_t rows)
{
    if (rows < overview->report->row_count)
        buffer_printf(&overview->out.text, "(%s of %s rows; -n 0 shows all)\n", human_count(rows).text,
                      human_count(overview->report->row_count).text);
    if (findings < finding_count(overview))
        buffer_printf(&overview->out.text, "(%zu of %s findings; explain shows all)\n", findings,
                      human_count(finding_count(overview)).text);
}

static void append_notes(struct overview *overview, size_t most)
{
    const struct string_list *notes = &overview->notes;
    AUTO_BUFFER struct buffer line = {0};

    for (size_t i = 0; i < MIN(notes->count, most); i++) {
        buffer_printf(&line, "note: ");
        text_append_printable(&line, notes->items[i]);
        append_line(&overview->out, &line, strlen("note: "));
    }
    if (notes->count > most)
        buffer_printf(&overview->out.text, "(%zu of %zu notes; --format table shows all)\n", most,
                      notes->count);
}

/* The placeholder stands for words that do not fit the line, or that a shell would need quotes for. */
static void append_step(struct paragraphs *out, const char *start, const char *const *words,
                        const char *placeholder)
{
    size_t length = strlen(start);
    bool is_plain = true;

    for (const char *const *word = words; *word; word++) {
        length += strlen(*word) + 1;
        is_plain &= **word && !(*word)[strspn(*word, PLAIN_CHARACTERS)];
    }
    buffer_printf(&out->text, "%s", start);
    if (!is_plain || length > out->width)
        buffer_printf(&out->text, " %s", placeholder);
    else
        for (const char *const *word = words; *word; word++)
            buffer_printf(&out->text, " %s", *word);
    buffer_append(&out->text, "\n", 1);
}

/* `try` sets variables, and runs no command that would change the host or a server. */
static bool can_be_tried(const struct row *finding)
{
    const char *settings = row_text(finding, FIELD_SETTINGS) ?: "";

    return settings[strcspn(settings, "= ")] == '=';
}

static void append_next_steps(struct overview *overview)
{
    const struct call *call = overview->call;
    const char *const *command = (const char *const *)call->operands;
    const char *const saved[] = {call_option(call, "save"), NULL}, *const pid[] = {call_option(call, "pid"),
                                                                                   NULL};
    struct paragraphs *out = &overview->out;
    bool has_settings = false;

    for (size_t i = 0; i < finding_count(overview); i++)
        has_settings |= can_be_tried(overview->findings->rows.items[i]);
    if (has_settings && *command)
        append_step(out, "measure the fix: sudo " PROGRAM " try --", command, "CMD");
    if (*saved)
        append_step(out,
                    finding_count(overview) ? "see more: " PROGRAM " explain" : "see more: " PROGRAM " top",
                    saved, "FILE");
    else if (*pid)
        append_step(out, "see more: sudo " PROGRAM " run -o report.html -p", pid, "PID");
    else
        append_step(out, "see more: sudo " PROGRAM " run -o report.html --", command, "CMD");
}

/* Returns whether it fits. The rows that the user asked for with -n do not count. */
static bool lay_out(struct overview *overview, const struct layout *layout)
{
    struct buffer *text = &overview->out.text;
    size_t findings = MIN(finding_count(overview), layout->findings), lines = 0;
    size_t rows = overview->has_table ? overview->report->rows.count : 0;

    if (!call_has(overview->call, "limit"))
        rows = MIN(rows, layout->rows);
    buffer_clear(text);
    append_verdict(overview);
    for (size_t i = 0; i < findings; i++)
        append_finding(&overview->out, i + 1, overview->findings->rows.items[i],
                       i < layout->findings_in_full);
    if (rows) {
        append_table(overview, rows);
        append_left_out(overview, findings, rows);
    }
    if (rows || findings)
        buffer_append(text, "\n", 1);
    append_notes(overview, layout->notes);
    if (rows || findings)
        append_next_steps(overview);
    for (size_t i = 0; i < text->size; i++)
        lines += text->data[i] == '\n';
    return lines <= MOST_LINES + rows - MIN(rows, layout->rows);
}

static int ask(struct overview *overview, struct profile *profile)
{
    const struct call *call = overview->call;
    AUTO(query_free) struct query *query = NULL;
    int r = query_copy(call->query, &query);

    if (r < 0)
        return r;
    if (!call_has(call, "limit"))
        query_set_limit(query, SHORT_TABLE_ROWS);
    r = report_answer(profile, query, &overview->report);
    if (r < 0)
        return r;
    answer_set_columns(overview->report,
                       FIELDS(FIELD_COUNT, FIELD_PERCENT, FIELD_TIME_NS, FIELD_MAJOR, FIELD_COMM,
                              FIELD_FUNCTION, FIELD_CALLER, FIELD_CALLER_SOURCE));
    query_set_limit(query, 0);
    r = explain_answer(profile, query, &overview->findings);
    return r == -ENODATA ? 0 : r;
}

/* The notes of the findings include those of the report. The verdict stands for the one on a negligible cost.
 */
static int gather_notes(struct overview *overview, const struct answer *extra)
{
    AUTO_STRING_LIST struct string_list caveats = {0};
    bool has_estimates = row_has_estimates(overview->report->totals);
    bool has_faults = row_integer(overview->report->totals, FIELD_FAULTS);
    int r =
        answer_caveats(overview->findings && has_faults ? overview->findings : overview->report, &caveats);

    overview->costs_little = !has_faults;
    for (size_t i = 0; i < caveats.count; i++) {
        if (starts_with(caveats.items[i], NEGLIGIBLE_NOTE))
            overview->costs_little = true;
        else
            string_list_add(&overview->notes, caveats.items[i]);
    }
    for (size_t i = 0; i < overview->report->rows.count; i++)
        has_estimates |= row_has_estimates(overview->report->rows.items[i]);
    if (has_estimates)
        string_list_add(&overview->notes, ESTIMATE_LEGEND);
    return r ?: string_list_extend(&overview->notes, &extra->notes);
}

/* A brief program's faults cost little, but if they are much of what it does, they are what the user came
 * for. */
static bool is_brief_and_busy(const struct overview *overview)
{
    return overview->findings &&
           row_integer(overview->report->totals, FIELD_FAULTS) >= LEAST_NOTABLE_FAULTS &&
           row_number(overview->findings->totals, FIELD_PERCENT) >= LEAST_PERCENT_THAT_MATTERS;
}

int overview_print(struct call *call, struct profile *profile, const struct answer *extra, bool gate_failed)
{
    __attribute__((cleanup(overview_release))) struct overview overview = {.call = call};
    AUTO_DESTINATION struct destination destination = {0};
    int r = ask(&overview, profile) ?: gather_notes(&overview, extra) ?: destination_open(call, &destination);

    if (r < 0)
        return r;
    overview.has_table = !is_negligible(&overview) || gate_failed || has_filters(call) ||
                         call_has(call, "limit") || call_has(call, "sort") || is_brief_and_busy(&overview);
    overview.out.column = TEXT_COLUMN;
    overview.out.width = MIN(destination_width(&destination), MOST_COLUMNS);
    for (size_t i = 0; i < ARRAY_SIZE(layouts) && !lay_out(&overview, &layouts[i]); i++)
        continue;
    return destination_write(call, &destination, &overview.out.text)
               ?: destination_commit(call, &destination);
}
