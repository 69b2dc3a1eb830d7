/* The time that top shows: the windows of its figures, and the way through history. */
#include "base/clock.h"
#include "base/parse.h"
#include "text/words.h"
#include "top/top.h"

/* The store keeps seconds for an hour, and then merges them ten minutes at a time. */
#define FINE_HISTORY (HOUR + 10 * MINUTE)

static int64_t round_down(int64_t ns, int64_t unit)
{
    return ns - ns % unit;
}

static int64_t round_up(int64_t ns, int64_t unit)
{
    return round_down(ns + unit - 1, unit);
}

bool top_shows_a_moment(const struct top *top)
{
    return top->in_history || !top->source.profile;
}

int64_t top_recent_end(const struct top *top)
{
    return top->in_history ? round_up(top->shown_ns, top->bucket_ns) : top->shown_ns;
}

/* Where the profile's buckets begin. */
int64_t top_recent_start(const struct top *top)
{
    return round_down(top_recent_end(top) - MAX(top->pace.interval_ns, top->bucket_ns), top->bucket_ns);
}

double top_recent_seconds(const struct top *top)
{
    double end = (double)top_recent_end(top) / SECOND, start = (double)top_recent_start(top) / SECOND;
    double started = top->figures.status.started;

    return end - (!top->in_history && started > start && started < end ? started : start);
}

int64_t top_chart_start(const struct top *top)
{
    return round_down(top_recent_end(top), top->bucket_ns) - CHART_STEPS * top->bucket_ns;
}

bool top_totals_are_recent(const struct top *top)
{
    return top->in_history && !top->source.profile && !query_has(top->source.call->query, QUERY_SINCE);
}

void top_set_since(struct query *query, int64_t since_ns)
{
    int64_t since, until;

    query_window(query, 0, &since, &until);
    query_set_time(query, QUERY_SINCE, MAX(since, since_ns));
}

void top_set_window(const struct top *top, struct query *query)
{
    int64_t since, until;

    if (!top->in_history && (!top->paused || top->source.profile))
        return;
    query_window(query, 0, &since, &until);
    query_set_time(query, QUERY_UNTIL, MIN(until, top_recent_end(top) - 1));
    /* With only an end, the daemon would read all of its history. */
    if (top_totals_are_recent(top))
        query_set_time(query, QUERY_SINCE, MIN(top_chart_start(top), top_recent_start(top)));
    else if (!top->source.profile && !query_has(query, QUERY_SINCE))
        query_set_time(query, QUERY_SINCE, (int64_t)(top->figures.status.started * SECOND));
}

/* Returns 1 if no bucket reaches across the ends of the last seconds. */
static int bucket_size_fits(struct top *top)
{
    __attribute__((cleanup(question_release))) struct question question = {0};
    int r = top_query(top, true, KEYS(KEY_MODE), &question.query);

    if (r < 0)
        return r;
    query_set_time(question.query, QUERY_SINCE, top_recent_start(top));
    query_set_time(question.query, QUERY_UNTIL, top_recent_end(top) - 1);
    r = source_ask(&top->source, &question, 1);
    return r < 0 ? r : row_flag(question.answer->window, FIELD_EXACT);
}

/* Otherwise a bucket that holds a minute's faults would be shown as one second's rate. */
int top_find_bucket_size(struct top *top)
{
    static const int64_t sizes[] = {SECOND, MINUTE, 10 * MINUTE, HOUR};
    bool is_old =
        top->in_history && !top->source.profile && top->shown_ns < clock_ns(CLOCK_REALTIME) - FINE_HISTORY;
    int r = 0;

    for (size_t i = is_old; top->in_history && r == 0 && i < ARRAY_SIZE(sizes); i++) {
        top->bucket_ns = sizes[i];
        r = bucket_size_fits(top);
    }
    if (r <= 0)
        top->bucket_ns = sizes[is_old];
    return MIN(r, 0);
}

/* From the second of the first fault that may be kept, to the present or to the second after a file's last.
 */
static struct span span_of_history(const struct top *top)
{
    const struct profile *profile = top->source.profile;
    int64_t started = (int64_t)top->figures.status.started * SECOND;
    int64_t kept_since = (int64_t)top->figures.status.history_since * SECOND;
    struct span reach = {INT64_MAX - DAY, 0};

    if (!profile)
        return (struct span){MIN(kept_since ?: started, started),
                             round_down(clock_ns(CLOCK_REALTIME), SECOND)};
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        reach.first_ns = MIN(reach.first_ns, profile_fault(profile, id)->span.first_ns);
        reach.last_ns = MAX(reach.last_ns, MIN(profile_fault(profile, id)->span.last_ns, INT64_MAX - DAY));
    }
    return (struct span){round_down(MAX(MIN(reach.first_ns, reach.last_ns), 0), SECOND),
                         round_down(reach.last_ns, SECOND) + SECOND};
}

static enum top_refresh show_moment(struct top *top, int64_t ns, struct span reach)
{
    if (ns <= reach.first_ns)
        error_format(&top->message, "Nothing is kept from before %s.",
                     human_time((double)reach.first_ns / SECOND, 0).text);
    top->shown_ns = MAX(ns, reach.first_ns + SECOND);
    top->in_history = top->shown_ns <= reach.last_ns;
    top->paused &= top->in_history;
    return REFRESH_ALL;
}

enum top_refresh top_step(struct top *top, int64_t step_ns)
{
    struct span reach = span_of_history(top);
    int64_t size = round_down(MAX(llabs(step_ns), top->bucket_ns), SECOND);

    if (top->in_history)
        return show_moment(top, top_recent_end(top) + (step_ns < 0 ? -size : size), reach);
    if (step_ns > 0)
        return REFRESH_NOTHING;
    return show_moment(
        top,
        (top->paused && !top->source.profile ? round_down(top->shown_ns, SECOND) : reach.last_ns) - size +
            SECOND,
        reach);
}

enum top_refresh top_go_to(struct top *top, const char *time)
{
    AUTO(query_free) struct query *parsed = NULL;
    struct span reach = span_of_history(top);
    int64_t ns = 0, unused;

    if (parse_time_of_day(time, reach.last_ns, &ns) < 0) {
        if (time[0] == '+' || query_new(&parsed) < 0 || query_set(parsed, "since", time, NULL) < 0) {
            error_format(&top->message, "'%s' is no time; try 03:12, 2026-05-04T03:12 or 90m.", time);
            return REFRESH_NOTHING;
        }
        query_window(parsed, 0, &ns, &unused);
    }
    /* The second that starts then. */
    return show_moment(top, round_down(MIN(ns, reach.last_ns), SECOND) + SECOND, reach);
}
