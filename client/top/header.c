/* Draws the lines above the list. */
#include "base/clock.h"
#include "base/text.h"
#include "model/words.h"
#include "text/cells.h"
#include "text/finding.h"
#include "text/prose.h"
#include "text/words.h"
#include "top/frame.h"

#include <math.h>

#define MIX_BAR_WIDTH 20
#define WIDE_SCREEN 110
#define WIDE_COST_LINE 120

/* Ends the line with `right` at its right edge, if there is room. */
static void end_line_with(struct frame *frame, const char *style, const char *right)
{
    size_t used = last_line_width(&frame->text) + text_width(right);

    if (*right && used < frame->width)
        buffer_printf(&frame->text, "%*s%s%s", (int)(frame->width - used), "", style, right);
    buffer_printf(&frame->text, "\n");
}

static void append_path(const struct top *top, struct buffer *out)
{
    const struct call *call = top->source.call;

    if (call->operand_count)
        text_append_printable(out, path_basename(call->operands[0]));
    else
        text_append_printable(out, top->figures.status.scope);
    if (call->operand_count > 1)
        buffer_printf(out, " and %zu more", call->operand_count - 1);
    if (call_has(call, "pid"))
        buffer_printf(out, " > PID %u%s", query_pid(call->query, 0), query_pid(call->query, 1) ? ",..." : "");
    for (size_t i = 0; i < top->depth; i++) {
        const struct choice *choice = &top->path[i];
        AUTO_BUFFER struct buffer label = {0};

        value_append(&label, choice->row, choice->level->label);
        buffer_printf(out, " > ");
        append_function(out, label.size ? label.data : "?", 28);
        if (choice->level == &level_processes && row_knows(choice->row, FIELD_PID))
            buffer_printf(out, " %.0f", row_number(choice->row, FIELD_PID));
    }
    buffer_printf(out, " > %s", top->level->name);
}

static const char *mode_of(const struct top *top)
{
    if (top->stale)
        return "STALE";
    if (top->is_waiting)
        return "WAITING";
    if (top->in_history)
        return "HISTORY";
    if (top->source.profile)
        return "FILE";
    return top->paused ? "PAUSED" : "LIVE";
}

static void compose_title(const struct top *top, struct frame *frame)
{
    AUTO_BUFFER struct buffer path = {0};
    char state[64];

    snprintf(
        state, sizeof(state), "%s %s%s", mode_of(top),
        top_shows_a_moment(top)
            ? human_time((double)(top->in_history ? top_recent_start(top) : top->shown_ns) / SECOND, 0).text
            : "",
        frame->height ? " " : "");
    append_path(top, &path);

    size_t room = frame->width - MIN(strlen(state) + strlen(" faultd    "), frame->width);
    const char *shown = path.data ?: "", *next;
    while (text_width(shown) > room && (next = strstr(shown + 1, "> ")))
        shown = next;
    buffer_printf(&frame->text, BAR "%sfaultd  ", frame->height ? " " : "");
    append_end(&frame->text, shown, room);
    end_line_with(frame, "", state);
}

static struct word span_word(double seconds)
{
    struct word word;

    if (seconds < 120)
        snprintf(word.text, sizeof(word.text), "%.0fs", seconds);
    else if (seconds < 120 * 60)
        snprintf(word.text, sizeof(word.text), "%.0fm", seconds / 60);
    else
        snprintf(word.text, sizeof(word.text), "%.0fh", seconds / 3600);
    return word;
}

static void append_sparkline(const struct figures *figures, size_t width, bool squeeze, struct buffer *out)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {" ", "_", ".", ":", "-", "=", "+", "*", "#"};
    size_t per_column = squeeze ? (figures->step_count + width - 1) / width : 1;
    size_t first = squeeze ? 0 : figures->step_count - MIN(width, figures->step_count), count = 0;
    double columns[CHART_STEPS] = {0}, peak = 1;

    for (size_t i = first; i < figures->step_count; i++) {
        count = (i - first) / per_column + 1;
        columns[count - 1] += figures->steps[i];
        peak = MAX(peak, columns[count - 1]);
    }
    buffer_printf(out, "%*s" ACCENT, (int)(width - count), "");
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s", (locale_is_utf8() ? blocks : letters)[(int)ceil(columns[i] / peak * 8)]);
    buffer_printf(out, FAINT " %4s", span_word((double)(count * per_column) * figures->step_seconds).text);
}

static void compose_rates(const struct top *top, struct frame *frame)
{
    const struct figures *figures = &top->figures;
    const struct row *totals = figures->whole->totals;
    const char *about = figures->approximate ? "~" : "";
    struct buffer *out = &frame->text;
    const size_t figures_width = 50, label_width = 6;

    if (figures->faults_per_second >= 0)
        buffer_printf(out, BOLD "%s%s" PLAIN " faults/s  ",
                      figures->approximate || row_is_estimate(totals, FIELD_FAULTS) ? "~" : "",
                      human_rate(figures->faults_per_second).text);
    if (figures->majors_per_second >= 0)
        buffer_printf(out, BOLD "%s%s" PLAIN " major/s  ", about,
                      human_rate(figures->majors_per_second).text);
    if (figures->ns_per_second >= 0)
        buffer_printf(out, BOLD "%s%s/s" PLAIN " in faults",
                      figures->approximate || figures->is_sampled ? "~" : "",
                      human_duration(figures->ns_per_second).text);

    size_t used = last_line_width(out), start = MAX(used + 1, figures_width);
    if (figures->step_count > 2 && frame->width > start + label_width) {
        buffer_printf(out, "%*s", (int)(start - used), "");
        append_sparkline(figures, frame->width - start - label_width, !top_shows_a_moment(top), out);
    }
    buffer_printf(out, "\n");
}

static unsigned take_largest(double *causes)
{
    unsigned largest = 0;

    for (unsigned cause = 1; cause <= CAUSE_FAILED; cause++)
        if (causes[cause] > causes[largest])
            largest = cause;
    causes[largest] = 0;
    return largest;
}

/* How much detail the budget allows at present. */
static void describe_sampling(const struct top *top, size_t width, char *text, size_t size)
{
    double rate = top->figures.status.sampling.detail_rate, percent = rate < 0 ? 100 : 100 * rate;
    double shown = percent < 10 ? ceil(percent * 10) / 10 : floor(percent);

    if (top->figures.status.takes_detail && !top->in_history)
        snprintf(text, size, width < WIDE_SCREEN ? "detail %g%%" : "detail for %g%% of faults", shown);
}

static void compose_causes(const struct top *top, struct frame *frame)
{
    const struct figures *figures = &top->figures;
    size_t bar_width = frame->width < WIDE_SCREEN ? MIX_BAR_WIDTH / 2 : MIX_BAR_WIDTH;
    char sampling[64] = "";
    static const char *const blocks[HUE_COUNT] = {"█", "▓", "▒", "░", "▓", "▒"};
    static const char *const letters[HUE_COUNT] = {"#", "=", "+", "-", ":", "."};
    static const char hues[CAUSE_FAILED + 1] = {
        [CAUSE_ZERO_FILL] = 0, [CAUSE_FILE_CACHED] = 1,  [CAUSE_COW] = 2,         [CAUSE_FILE_READ] = 3,
        [CAUSE_SWAP_IN] = 3,   [CAUSE_SHARED_WRITE] = 4, [CAUSE_USERFAULTFD] = 4, [CAUSE_NUMA] = 4,
        [CAUSE_UNKNOWN] = 5,   [CAUSE_SIGNAL] = 5,       [CAUSE_FAILED] = 5};
    AUTO_BUFFER struct buffer legend = {0};
    double left[ARRAY_SIZE(figures->causes)], total = 0, sum = 0;
    unsigned cause, drawn = 0;

    describe_sampling(top, frame->width, sampling, sizeof(sampling));
    memcpy(left, figures->causes, sizeof(left));
    for (size_t i = 0; i < ARRAY_SIZE(left); i++)
        total += left[i];
    for (size_t rank = 0; (cause = take_largest(left)); rank++) {
        const char *mark = (locale_is_utf8() ? blocks : letters)[rank % HUE_COUNT];
        double percent = figures->causes[cause] * 100 / total;

        sum += figures->causes[cause];
        buffer_printf(&frame->text, HUE "%d", hues[cause]);
        for (; drawn < round(sum / total * (double)bar_width); drawn++)
            buffer_printf(&frame->text, "%s", mark);
        if (bar_width + strlen(sampling) + last_line_width(&legend) + strlen(cause_word(cause)) +
                strlen("  # 100% ") <=
            frame->width)
            buffer_printf(&legend, "  " HUE "%d%s" PLAIN " %s %s%.0f%%", hues[cause], mark, cause_word(cause),
                          percent < 1           ? "<"
                          : figures->is_sampled ? "~"
                                                : "",
                          MAX(percent, 1));
    }
    buffer_printf(&frame->text, "%s", legend.data ?: FAINT "no causes recorded");
    end_line_with(frame, FAINT, sampling);
}

static void compose_totals(const struct top *top, struct frame *frame)
{
    const struct figures *figures = &top->figures;
    const struct row *totals = figures->whole->totals;
    char age[64] = "";

    if (top_totals_are_recent(top))
        buffer_printf(
            &frame->text, FAINT "%s up to then: " PLAIN,
            span_word((double)(top_recent_end(top) - MIN(top_chart_start(top), top_recent_start(top))) /
                      SECOND)
                .text);
    buffer_printf(&frame->text, "%s%s faults", estimate_mark(totals, FIELD_FAULTS),
                  human_count(row_integer(totals, FIELD_FAULTS)).text);
    if (row_knows(totals, FIELD_TIME_NS))
        buffer_printf(&frame->text, " in %s%s", estimate_mark(totals, FIELD_TIME_NS),
                      human_duration(row_number(totals, FIELD_TIME_NS)).text);
    if (row_knows(totals, FIELD_MAJOR))
        buffer_printf(&frame->text, ", %s%s major", estimate_mark(totals, FIELD_MAJOR),
                      human_count(row_integer(totals, FIELD_MAJOR)).text);
    buffer_printf(&frame->text, ", %s%s lost" PLAIN, row_integer(totals, FIELD_LOST) ? ALARM : "",
                  human_count(row_integer(totals, FIELD_LOST)).text);
    if (top->totals_lag)
        snprintf(age, sizeof(age), "totals are %s old",
                 span_word((double)(top->shown_ns - top->totals_ns) / SECOND).text);
    end_line_with(frame, FAINT, age);
}

/* What faultd costs now, whatever time is shown. A narrow screen gets its three kinds of process as one part.
 */
static void compose_cost(const struct daemon_status *status, struct frame *frame)
{
    static const char *const short_names[] = {[COST_COUNTING] = "count",
                                              [COST_STACKS] = "stacks",
                                              [COST_TIMING] = "timing",
                                              [COST_MAPPING_CALLS] = "mmap",
                                              [COST_DAEMON] = "own"};
    const double *costs = status->sampling.costs;
    bool is_wide = frame->width >= WIDE_COST_LINE;
    AUTO_BUFFER struct buffer line = {0};

    buffer_printf(&line, "faultd %s", human_bytes((double)status->rss_bytes).text);
    if (status->sampling.total_cost >= 0)
        buffer_printf(&line, ", %.1f%% CPU", status->sampling.total_cost);
    for (size_t part = 0; part < (is_wide ? COST_PART_COUNT : ARRAY_SIZE(short_names)) && costs[part] >= 0;
         part++)
        buffer_printf(
            &line, "%s %s %.1f", part ? "," : ":", is_wide ? cost_part_name(part) : short_names[part],
            costs[part] + (!is_wide && part == COST_DAEMON ? costs[COST_HELPER] + costs[COST_WORKERS] : 0));
    buffer_printf(&frame->text, FAINT);
    append_start(&frame->text, line.data ?: "", frame->width);
    buffer_printf(&frame->text, "\n");
}

/* The list of processes says who grows, and so do the totals of a chosen one. */
static void compose_growth(const struct top *top, struct frame *frame)
{
    const struct answer *answer =
        top->answer && top->level == &level_processes ? top->answer : top->figures.whole;
    const struct row_list *growing = row_items(answer->totals, FIELD_GROWING);
    const struct row *first = row_list_at(growing, 0);
    AUTO_BUFFER struct buffer line = {0};

    if (!first)
        return;
    value_append(&line, first, FIELD_COMM);
    buffer_printf(&line, " (%.0f) by ", row_number(first, FIELD_PID));
    finding_append_growth(&line, first);
    if (growing->count > 1)
        buffer_printf(&line, "; %zu more", growing->count - 1);
    buffer_printf(&line, "; see Findings");
    buffer_printf(&frame->text, ALARM "growing:" PLAIN " ");
    append_start(&frame->text, line.data ?: "", frame->width - MIN(frame->width, strlen("growing: ")));
    buffer_printf(&frame->text, "\n");
}

static void compose_tabs(const struct top *top, struct frame *frame)
{
    static const char *const orders[] = {
        [SORT_COUNT] = "by count", [SORT_TIME] = "by time", [SORT_MAJOR] = "by major"};

    for (size_t i = 0; i < TAB_COUNT; i++)
        buffer_printf(&frame->text, i == top->tab ? ACTIVE "[%zu %s]" PLAIN : " " FAINT "%zu" PLAIN " %s ",
                      i + 1, i == 0 && top->root == &level_units ? "Units" : tabs[i].title);
    end_line_with(frame, FAINT, top->level->view ? "" : orders[top->sort]);
}

void compose_header(const struct top *top, struct frame *frame)
{
    compose_title(top, frame);
    compose_rates(top, frame);
    compose_causes(top, frame);
    compose_totals(top, frame);
    if (!top->source.profile)
        compose_cost(&top->figures.status, frame);
    compose_growth(top, frame);
    if (frame->height)
        compose_tabs(top, frame);
}
