/* Turns top's state into queries, and keeps what they gave. */
#include "base/clock.h"
#include "output/cells.h"
#include "top/top.h"
#include "views/answer.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

void top_release(struct top *top)
{
    while (top->depth)
        json_decref(top->path[--top->depth].row);
    json_decref(top->pulse.whole);
    json_decref(top->pulse.status);
    json_decref(top->pulse.steps_query);
    json_decref(top->answer);
    json_decref(top->rows);
    json_decref(top->selected);
    source_release(&top->source);
}

int top_query(const struct top *top, bool scope_only, const char *by, struct query **out)
{
    static const char *const orders[] = {
        [SORT_COUNT] = "count", [SORT_TIME] = "time", [SORT_MAJOR] = "major"};
    AUTO_BUFFER struct buffer keys = {0};

    for (size_t i = 0; !scope_only && i < top->depth; i++)
        buffer_printf(&keys, "%s,", top->path[i].level->by);

    int r =
        buffer_printf(&keys, "%s", by) < 0 ? -ENOMEM : query_regroup(top->source.call->query, keys.data, out);
    if (r < 0)
        return r;
    for (size_t i = 0; i < top->depth && (!scope_only || top->path[i].level->is_scope); i++)
        level_narrow(top->path[i].level, top->path[i].row, *out);
    top_set_window(top, *out);
    return query_set(*out, "sort", orders[top->sort], NULL);
}

static bool row_matches(const struct top *top, json_t *row, struct buffer *text)
{
    char name[32];

    buffer_clear(text);
    for (const char *list = top->level->columns; next_name(&list, name);) {
        if (!cell_style_of(name).leads)
            value_append(text, json_object_get(row, name));
        buffer_append(text, "\n", 1);
    }
    value_append(text, json_object_get(row, "stack"));
    return text->data && strcasestr(text->data, top->search);
}

void top_filter_rows(struct top *top)
{
    AUTO_BUFFER struct buffer wanted = {0}, text = {0};
    size_t index;
    json_t *row;

    json_decref(top->rows);
    top->rows = json_array();
    json_array_foreach (json_object_get(top->answer, "rows"), index, row)
        if (!top->search[0] || row_matches(top, row, &text))
            json_array_append(top->rows, row);
    top->index = top->selected ? MIN(top->index, MAX(json_array_size(top->rows), 1) - 1) : 0;
    if (!top->selected)
        return;
    level_identity(top->level, top->selected, &wanted);
    json_array_foreach (top->rows, index, row) {
        level_identity(top->level, row, &text);
        if (!wanted.error && !text.error && streq(wanted.data, text.data)) {
            top->index = index;
            return;
        }
    }
}

bool process_has_exited(uint32_t pid)
{
    AUTO_CLOSE int fd = pidfd_open((pid_t)pid, 0);

    return fd < 0 ? errno == ESRCH : poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static uint32_t watched_pid(const struct top *top)
{
    const struct query *query = top->source.call->query;

    for (size_t i = 0; i < top->depth; i++)
        if (has_field(top->path[i].row, "pid"))
            return count_field(top->path[i].row, "pid");
    return query_pid(query, 1) ? 0 : query_pid(query, 0);
}

/* The rows can be shown while the header is still to come. */
static int fetch_rows(struct top *top, struct pulse_request *header)
{
    struct list_request request = {0};
    int r = rows_ask(top, &request);

    if (r >= 0 && header)
        r = pulse_ask(top, header) ?: pulse_refresh_status(top);
    r = r ?: rows_refresh(top, &request);
    question_release(&request.whole);
    question_release(&request.recent);
    question_release(&request.sources);
    top_filter_rows(top);
    return r;
}

static int fetch_all(struct top *top)
{
    __attribute__((cleanup(pulse_request_release))) struct pulse_request header = {0};

    return top_refresh_grain(top) ?: fetch_rows(top, &header) ?: pulse_refresh(top, &header);
}

int top_refresh(struct top *top, enum top_refresh what)
{
    struct error *error = &top->source.call->error;
    uint32_t pid = top->source.profile ? 0 : watched_pid(top);

    if (what == REFRESH_NOTHING)
        return 0;
    /* Asked first, so that a frame which says "exited" has all of its faults. */
    top->exited_pid = pid && process_has_exited(pid) ? pid : 0;
    if (!top->in_history && !top->paused)
        top->shown_ns = clock_ns(CLOCK_REALTIME);
    error->text[0] = '\0';

    int r = what == REFRESH_ALL ? fetch_all(top) : fetch_rows(top, NULL);
    if (r == -ECANCELED)
        return r;
    top->stale = r < 0;
    if (r < 0)
        error_format(&top->trouble, "%s", error->text[0] ? error->text : strerror(-r));
    return r;
}
