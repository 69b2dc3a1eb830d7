/* Turns top's state into queries, and keeps what they gave. */
#include "base/clock.h"
#include "text/cells.h"
#include "top/top.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

void top_release(struct top *top)
{
    while (top->depth)
        row_unref(top->path[--top->depth].row);
    answer_free(top->figures.whole);
    query_free(top->figures.steps_query);
    answer_free(top->answer);
    row_list_release(&top->rows);
    row_list_release(&top->by_total);
    row_unref(top->selected);
    source_release(&top->source);
}

static void add_keys(struct query *query, const enum query_key *keys)
{
    for (; *keys != KEY_COUNT; keys++)
        query_add_key(query, *keys);
}

int top_query(const struct top *top, bool scope_only, const enum query_key *by, struct query **out)
{
    int r = query_regroup(top->source.call->query, (enum query_key[]){KEY_COUNT}, out);

    if (r < 0)
        return r;
    for (size_t i = 0; !scope_only && i < top->depth; i++)
        add_keys(*out, top->path[i].level->by);
    add_keys(*out, by);
    for (size_t i = 0; i < top->depth && (!scope_only || top->path[i].level->is_scope); i++)
        level_narrow(top->path[i].level, top->path[i].row, *out);
    top_set_window(top, *out);
    query_set_sort(*out, top->sort);
    return 0;
}

static bool row_matches(const struct top *top, const struct row *row)
{
    AUTO_BUFFER struct buffer text = {0};

    FIELDS_FOREACH (top->level->columns, field) {
        if (!field_describe(*field)->is_measure)
            value_append(&text, row, *field);
        buffer_append(&text, "\n", 1);
    }
    value_append(&text, row, FIELD_STACK);
    return text.data && strcasestr(text.data, top->search);
}

void top_filter_rows(struct top *top)
{
    row_list_release(&top->rows);
    top->updates++;
    for (size_t i = 0; top->answer && i < top->answer->rows.count; i++)
        if (!top->search[0] || row_matches(top, top->answer->rows.items[i]))
            row_list_add(&top->rows, row_ref(top->answer->rows.items[i]));
    top->index = top->selected ? MIN(top->index, MAX(top->rows.count, 1) - 1) : 0;
    if (!top->selected)
        return;

    uint64_t wanted = level_identity(top->level, top->selected);
    for (size_t i = 0; i < top->rows.count; i++) {
        if (level_identity(top->level, top->rows.items[i]) == wanted) {
            top->index = i;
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
        if (row_knows(top->path[i].row, FIELD_PID))
            return row_integer(top->path[i].row, FIELD_PID);
    return query_pid(query, 1) ? 0 : query_pid(query, 0);
}

static int fetch(struct top *top, bool with_header, bool with_totals)
{
    struct question questions[ASK_COUNT] = {0};
    int r = with_header ? source_status(&top->source, &top->figures.status) ?: top_find_bucket_size(top) ?: figures_prepare(top, with_totals, questions) : 0;

    r = r ?: rows_prepare(top, with_totals, questions) ?: source_ask(&top->source, questions, ASK_COUNT) ?: rows_update(top, with_totals, questions);
    if (r >= 0 && with_header)
        r = figures_update(top, questions);
    if (r >= 0 && with_header && with_totals)
        top->totals_ns = top->shown_ns;
    if (r >= 0 && with_header)
        top->totals_lag = !with_totals;
    for (size_t i = 0; i < ASK_COUNT; i++)
        question_release(&questions[i]);
    top_filter_rows(top);
    return r;
}

/* What the keys ask for is not paced, but it does put off the next refresh that would fetch the same. */
static void record_cost(struct top *top, int64_t began_ns, bool with_totals)
{
    int64_t own_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

    pace_record(&top->pace, began_ns, own_ns - top->own_cpu_ns + top->source.daemon_cpu_ns, with_totals);
    top->own_cpu_ns = own_ns;
    top->source.daemon_cpu_ns = 0;
}

int top_refresh(struct top *top, enum top_refresh what)
{
    struct error *error = &top->source.call->error;
    uint32_t pid = top->source.profile ? 0 : watched_pid(top), exited_before = top->exited_pid;
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);

    if (what == REFRESH_NOTHING)
        return 0;
    /* A refresh that is due pays for drawing the frame before it, but none pays for starting or for keys. */
    if (what != REFRESH_DUE)
        top->own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    /* Asked first, so that a frame which says "exited" has all of its faults. */
    top->exited_pid = pid && process_has_exited(pid) ? pid : 0;
    if (!top->in_history && !top->paused)
        top->shown_ns = clock_ns(CLOCK_REALTIME);
    error->text[0] = '\0';
    top->source.is_urgent = what != REFRESH_DUE;

    bool with_totals = what != REFRESH_DUE || !top->answer || top->stale ||
                       top->exited_pid != exited_before || pace_wants_totals(&top->pace, began_ns);
    int r = fetch(top, what != REFRESH_ROWS, with_totals);
    if (r == -ECANCELED) {
        top->exited_pid = exited_before;
        return r;
    }
    record_cost(top, began_ns, with_totals);
    top->stale = r < 0;
    if (r < 0)
        error_format(&top->trouble, "%s", error->text[0] ? error->text : strerror(-r));
    return r;
}
