/* Puts a frame together: header, list, details, caveats and keys. */
#include "top/frame.h"

#include "base/text.h"
#include "text/cells.h"
#include "text/grid.h"
#include "text/words.h"

#define SHORT_DETAILS 4
#define LEAST_LIST_LINES 3
#define MOST_NOTES 2

size_t last_line_width(const struct buffer *text)
{
    const char *line = text->data ? (strrchr(text->data, '\n') ?: text->data) : "";
    size_t marks = 0;

    line += *line == '\n';
    for (const char *c = line; (c = strchr(c, STYLE_MARK)); c++)
        marks++;
    return text_width(line) - 2 * marks;
}

size_t count_lines(const struct buffer *text)
{
    size_t count = 0;

    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == '\n';
    return count;
}

static void append_notice(struct buffer *out, const char *style, const char *text, const struct frame *frame,
                          bool wraps)
{
    AUTO_BUFFER struct buffer printable = {0};

    text_append_printable(&printable, text);
    buffer_printf(out, "%s", style);
    if (wraps || !frame->height)
        append_wrapped(out, printable.data ?: "", 0, 0, frame->width);
    else
        append_start(out, printable.data ?: "", frame->width);
    buffer_printf(out, "\n");
}

static void compose_notices(const struct top *top, const struct frame *frame, struct buffer *out)
{
    char text[sizeof(top->trouble.text) + 64];

    for (size_t i = 0; top->answer && i < top->answer->notes.count && (!frame->height || i < MOST_NOTES); i++)
        append_notice(out, FAINT "", top->answer->notes.items[i], frame, !top->rows.count);
    if (!frame->height && top->answer && row_has_estimates(top->answer->totals))
        append_notice(out, FAINT, ESTIMATE_LEGEND, frame, false);
    if (top->exited_pid) {
        snprintf(text, sizeof(text), "Process %u has exited; these are its final totals.", top->exited_pid);
        append_notice(out, ALARM, text, frame, true);
    }
    if (top->stale) {
        snprintf(text, sizeof(text), "Reconnecting: %s", top->trouble.text);
        append_notice(out, ALARM, text, frame, true);
    }
}

static void compose_keys(const struct top *top, const struct frame *frame, struct buffer *out)
{
    static const char *const hints[][2] = {{"?", "help"},      {"q", "quit"},     {"Enter", "in"},
                                           {"Esc", "back"},    {"c/t/m", "sort"}, {"/", "search"},
                                           {"[ ]", "history"}, {"p", "pause"},    {"s", "save"},
                                           {"g", "go to"},     {"u", "units"}};
    size_t shown = top->rows.count, fetched = top->answer ? top->answer->rows.count : 0;
    uint64_t all = top->answer ? top->answer->row_count : 0;

    if (top->message.text[0]) {
        append_notice(out, BOLD, top->message.text, frame, true);
    } else if (top->typing_time) {
        buffer_printf(out, ACCENT "Go to: " BOLD);
        text_append_printable(out, top->typed_time);
        buffer_printf(out, "_" FAINT "  03:12, 2026-05-04T03:12 or 90m; Esc cancels\n");
    } else if (top->searching || top->search[0]) {
        buffer_printf(out, ACCENT "Search: " BOLD);
        text_append_printable(out, top->search);
        buffer_printf(out, "%s" FAINT "  %zu of %s%zu rows; Esc clears\n", top->searching ? "_" : "", shown,
                      all > fetched ? "the top " : "", fetched);
    } else {
        for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
            if (last_line_width(out) + strlen(hints[i][0]) + strlen(hints[i][1]) + 1 < frame->width)
                buffer_printf(out, ACCENT "%s" PLAIN " %s  ", hints[i][0], hints[i][1]);
        buffer_printf(out, "\n");
    }
}

static const char *style_of_row(const struct top *top, size_t index)
{
    uint32_t pid = row_integer(row_list_at(&top->rows, index), FIELD_PID);

    if (index == top->index)
        return CHOSEN;
    return pid && !top->source.profile && !top->in_history && !top->exited_pid && process_has_exited(pid)
               ? FAINT
               : "";
}

static const char *why_empty(const struct top *top)
{
    if (!top->answer)
        return top->stale ? "" : "Waiting for faultd...";
    if (top->search[0])
        return "Nothing matches.";
    if (top->level->view && top->lacks_timing)
        return "These faults were not timed, which this tab needs.";
    return top->level->empty ?: top->in_history || top->source.profile ? "No faults." : "No faults yet.";
}

static void compose_list(struct top *top, struct frame *frame, size_t lines)
{
    AUTO_ROW_LIST struct row_list visible = {0};
    AUTO(grid_free) struct grid *grid = NULL;
    AUTO(query_free) struct query *keys = NULL;
    size_t count = top->rows.count;

    top->page = lines;
    top->scroll = MIN(MIN(top->scroll, top->index), count - MIN(lines, count));
    top->scroll = MAX(top->scroll + lines, top->index + 1) - lines;
    for (size_t i = top->scroll; i < count && i - top->scroll < lines; i++)
        row_list_add(&visible, row_ref(top->rows.items[i]));
    /* Rows that are newer than the totals must not make the totals' columns come and go. */
    size_t shown = visible.count;
    if (top->totals_lag && top->by_total.count)
        row_list_add(&visible, row_ref(top->by_total.items[0]));
    if (top->level->by)
        top_query(top, true, top->level == &level_processes ? KEYS(KEY_COMM) : top->level->by, &keys);
    if (grid_new(top->answer ?: &(struct answer){0}, &visible,
                 (struct grid_options){.width = frame->width, .query = keys}, &grid) < 0)
        return;
    buffer_printf(&frame->text, "%s", top->answer ? TITLES : "");
    grid_append_titles(grid, &frame->text);
    buffer_printf(&frame->text, "\n");
    for (size_t index = 0; index < shown; index++) {
        buffer_printf(&frame->text, "%s", frame->height ? style_of_row(top, top->scroll + index) : "");
        grid_append_row(grid, visible.items[index], &frame->text);
        buffer_printf(&frame->text, "\n");
    }
    if (!count)
        buffer_printf(&frame->text, FAINT "%s\n", why_empty(top));
}

static void append_rule(const struct top *top, struct frame *frame)
{
    size_t count = top->rows.count;
    uint64_t all = top->search[0] || !top->answer ? count : MAX(top->answer->row_count, count);
    char position[96] = "";

    if (count)
        snprintf(position, sizeof(position), " %zu of %s ", top->index + 1, human_count(all).text);
    buffer_printf(&frame->text, FAINT);
    for (size_t i = strlen(position); i < frame->width; i++)
        buffer_printf(&frame->text, "%s%s", i + 2 == frame->width ? position : "",
                      locale_is_utf8() ? "─" : "-");
    buffer_printf(&frame->text, "\n");
}

static void pad_to(struct frame *frame, size_t line)
{
    for (size_t count = count_lines(&frame->text); count < line; count++)
        buffer_printf(&frame->text, "\n");
}

/* How many of `room` lines the details get. It does not depend on the row, so that the list keeps still. */
static size_t details_height(const struct top *top, size_t room)
{
    size_t fields = 0, spare = room - MIN(room, LEAST_LIST_LINES);

    FIELDS_FOREACH (top->level->details, field)
        fields++;
    if (!top->rows.count)
        return 0;
    if (!top->level->has_stacks)
        return room > 3 * SHORT_DETAILS ? fields : 0;
    return MIN(spare, room - MIN(top->rows.count, room * 2 / 5));
}

static void append_lines(struct frame *frame, struct buffer *text, size_t first, size_t count)
{
    char *rest = text->data;

    for (size_t line = 0; rest && *rest && line < first + count; line++) {
        const char *found = strsep(&rest, "\n");

        if (line >= first)
            buffer_printf(&frame->text, "%s\n", found);
    }
}

static void compose_expanded(struct top *top, struct frame *frame, size_t lines)
{
    AUTO_BUFFER struct buffer details = {0};

    compose_details(top, top->selected, frame->width, SIZE_MAX, &details);
    top->page = lines;
    top->expanded_scroll =
        MIN(top->expanded_scroll, count_lines(&details) - MIN(lines, count_lines(&details)));
    append_rule(top, frame);
    append_lines(frame, &details, top->expanded_scroll, lines);
}

/* `end` is the first line that is not its own. */
static void compose_list_and_details(struct top *top, struct frame *frame, size_t end)
{
    AUTO_BUFFER struct buffer details = {0};
    /* The column titles and the rule take a line each. */
    size_t room = end - MIN(count_lines(&frame->text) + 2, end), detail_lines = details_height(top, room);

    compose_list(top, frame, MAX(room - detail_lines, 1));
    pad_to(frame, end - MIN(detail_lines + 1, end));
    append_rule(top, frame);
    compose_details(top, row_list_at(&top->rows, top->index), frame->width, detail_lines, &details);
    append_lines(frame, &details, 0, detail_lines);
}

static void compose_screen(struct top *top, struct frame *frame)
{
    AUTO_BUFFER struct buffer foot = {0};

    compose_notices(top, frame, &foot);
    compose_keys(top, frame, &foot);

    size_t foot_line = frame->height - MIN(count_lines(&foot), frame->height);
    if (top->expanded)
        compose_expanded(top, frame, foot_line - MIN(count_lines(&frame->text) + 1, foot_line));
    else
        compose_list_and_details(top, frame, foot_line);
    pad_to(frame, foot_line);
    buffer_append(&frame->text, foot.data ?: "", foot.size);
}

void top_compose(struct top *top, struct frame *frame)
{
    buffer_clear(&frame->text);
    if (top->helping) {
        compose_help(frame);
        return;
    }
    compose_header(top, frame);
    if (frame->height) {
        compose_screen(top, frame);
        return;
    }
    compose_list(top, frame, top->row_limit);
    compose_notices(top, frame, &frame->text);
}
