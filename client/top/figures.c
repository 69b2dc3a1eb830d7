/* Asks for the header's figures, and works out its rates and its sparkline. */
#include "base/clock.h"
#include "model/words.h"
#include "top/top.h"

#include <math.h>

static void add_cause(struct figures *figures, const struct row *row)
{
    int cause = word_value(cause_word, row_text(row, FIELD_CAUSE) ?: "");

    if (cause > 0 && cause < (int)ARRAY_SIZE(figures->causes))
        figures->causes[cause] += row_number(row, FIELD_COUNT);
}

/* Rates over all of a file. */
static void take_whole(struct figures *figures, double seconds)
{
    const struct row *totals = figures->whole->totals;

    memset(figures->causes, 0, sizeof(figures->causes));
    for (size_t i = 0; i < figures->whole->rows.count; i++)
        add_cause(figures, figures->whole->rows.items[i]);
    figures->is_sampled = row_is_estimate(totals, FIELD_TIME_NS);
    figures->faults_per_second = seconds > 0 ? row_number(totals, FIELD_FAULTS) / seconds : -1;
    figures->majors_per_second =
        seconds > 0 && row_knows(totals, FIELD_MAJOR) ? row_number(totals, FIELD_MAJOR) / seconds : -1;
    figures->ns_per_second =
        seconds > 0 && row_knows(totals, FIELD_TIME_NS) ? row_number(totals, FIELD_TIME_NS) / seconds : -1;
}

/* Rates over the last seconds. The mix of causes stays that of the whole while nothing faults. */
static void take_recent(struct top *top, const struct row_list *rows)
{
    struct figures *figures = &top->figures;
    const struct row *totals = figures->whole->totals;
    double start = (double)top_recent_start(top) / SECOND, seconds = top_recent_seconds(top);
    double mean_ns = row_number(totals, FIELD_TIME_NS) / MAX(row_number(totals, FIELD_FAULTS), 1);

    figures->faults_per_second = 0;
    figures->majors_per_second = row_knows(totals, FIELD_MAJOR) ? 0 : -1;
    figures->ns_per_second = row_knows(totals, FIELD_TIME_NS) ? 0 : -1;
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = rows->items[i];

        if (row_number(row, FIELD_TIME) < start)
            continue;
        if (figures->faults_per_second == 0) {
            memset(figures->causes, 0, sizeof(figures->causes));
            figures->is_sampled = false;
        }
        figures->is_sampled |= row_has_estimates(row);
        add_cause(figures, row);
        figures->faults_per_second += row_number(row, FIELD_COUNT) / seconds;
        figures->majors_per_second += row_number(row, FIELD_MAJOR) / seconds;
        /* A second in which the end hook was off takes the mean of the others. */
        figures->ns_per_second += (row_knows(row, FIELD_TIME_NS) ? row_number(row, FIELD_TIME_NS)
                                                                 : row_number(row, FIELD_COUNT) * mean_ns) /
                                  seconds;
    }
}

/* Lays the sparkline's steps over the last seconds, or over a file's `window`. */
static void lay_steps(struct top *top, const struct row *window, int64_t kept_until_ns)
{
    struct figures *figures = &top->figures;
    double since = row_number(window, FIELD_SINCE), until = MAX(row_number(window, FIELD_UNTIL), since);
    double old[CHART_STEPS], old_first = figures->first_step;

    if (window) {
        figures->step_seconds = floor((until - since) / (CHART_STEPS - 1)) + 1;
        figures->first_step = floor(since / figures->step_seconds) * figures->step_seconds;
        figures->step_count =
            MIN((size_t)((until - figures->first_step) / figures->step_seconds) + 1, CHART_STEPS);
    } else {
        figures->step_seconds = (double)top->bucket_ns / SECOND;
        figures->first_step = round((double)top_chart_start(top) / SECOND);
        figures->step_count = CHART_STEPS;
    }
    memcpy(old, figures->steps, sizeof(old));
    figures->kept_steps = 0;
    for (size_t i = 0; i < CHART_STEPS; i++) {
        double time = figures->first_step + (double)i, was_at = time - old_first;
        bool is_kept = time < round((double)kept_until_ns / SECOND) && was_at >= 0 && was_at < CHART_STEPS;

        figures->steps[i] = is_kept ? old[(size_t)was_at] : 0;
        figures->kept_steps = is_kept ? i + 1 : figures->kept_steps;
    }
}

/* Shares `count` faults out evenly over the time from `since` to `until`, in seconds. */
static void add_to_steps(struct figures *figures, double since, double until, double count)
{
    for (size_t i = figures->kept_steps; i < figures->step_count; i++) {
        double start = figures->first_step + (double)i * figures->step_seconds;
        double overlap = MIN(until, start + figures->step_seconds) - MAX(since, start);

        figures->steps[i] += overlap > 0 ? count * overlap / (until - since) : 0;
    }
}

/* A bucket that is wider than a step counts whole where it begins, which would be drawn as a spike. */
static void take_steps(struct figures *figures, const struct answer *answer)
{
    double step = figures->step_seconds, width = MAX(row_number(answer->window, FIELD_BUCKET_SECONDS), step);
    double first = floor(row_number(answer->window, FIELD_SINCE) / step) * step;
    double end = floor(row_number(answer->window, FIELD_UNTIL) / step) * step + step;

    for (size_t i = 0; i < answer->rows.count; i++) {
        const struct row *row = answer->rows.items[i];
        double last_second = round(row_number(row, FIELD_TIME)) + step - 1;
        double since = floor(last_second / width) * width;

        add_to_steps(figures, MAX(since, first), MIN(since + width, end), row_number(row, FIELD_COUNT));
    }
}

static int steps_query(const struct top *top, struct query **out)
{
    int r = top_query(top, true, KEYS(KEY_TIME, KEY_CAUSE), out);

    if (r >= 0)
        query_unset(*out, QUERY_SORT);
    return r;
}

/*
 * The steps before this time need not be asked for. That also keeps the daemon from reading its store for
 * seconds that it has folded away.
 */
static int64_t steps_known_until(const struct top *top, const struct query *query)
{
    const struct figures *figures = &top->figures;
    int64_t ns = top_chart_start(top);

    if (!top->in_history && !top->paused && figures->steps_query && query_equal(query, figures->steps_query))
        ns = MAX(ns, ((int64_t)figures->first_step + CHART_STEPS - 1) * SECOND);
    return MIN(ns, top_recent_start(top));
}

int figures_prepare(const struct top *top, bool with_totals, struct question *questions)
{
    struct query **steps = &questions[ASK_HEADER_STEPS].query;
    int r = with_totals ? top_query(top, true, KEYS(KEY_CAUSE), &questions[ASK_HEADER_TOTALS].query) : 0;

    if (r < 0 || !top_shows_a_moment(top))
        return r;
    r = steps_query(top, steps);
    if (r < 0)
        return r;
    top_set_since(*steps, steps_known_until(top, *steps));
    query_set_interval(*steps, top->bucket_ns);
    return 0;
}

/* The length of a whole file's steps follows from its totals, so they are asked for after those. */
static int update_for_file(struct top *top, struct question *steps)
{
    int r = steps_query(top, &steps->query);

    if (r < 0)
        return r;
    lay_steps(top, top->figures.whole->window, 0);
    query_set_interval(steps->query, (int64_t)MIN(top->figures.step_seconds * SECOND, 0x1p62));
    query_free(TAKE(top->figures.steps_query));
    return source_ask(&top->source, steps, 1);
}

static int update_for_present(struct top *top, const struct question *steps)
{
    struct query *query = NULL;
    int r = steps_query(top, &query);

    if (r < 0)
        return r;
    lay_steps(top, NULL, steps_known_until(top, query));
    query_free(top->figures.steps_query);
    top->figures.steps_query = query;
    take_recent(top, &steps->answer->rows);
    return 0;
}

int figures_update(struct top *top, struct question *questions)
{
    struct figures *figures = &top->figures;
    struct question *steps = &questions[ASK_HEADER_STEPS];

    if (questions[ASK_HEADER_TOTALS].answer) {
        answer_free(figures->whole);
        figures->whole = TAKE(questions[ASK_HEADER_TOTALS].answer);
    }
    take_whole(figures, row_number(figures->whole->window, FIELD_UNTIL) -
                            row_number(figures->whole->window, FIELD_SINCE));

    int r = top_shows_a_moment(top) ? update_for_present(top, steps) : update_for_file(top, steps);
    if (r >= 0)
        take_steps(figures, steps->answer);
    return r;
}
