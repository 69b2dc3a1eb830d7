/* Fetches the header's figures. */
#include "base/clock.h"
#include "model/words.h"
#include "output/cells.h"
#include "top/top.h"

#include <math.h>

int pulse_refresh_status(struct top *top)
{
    struct pulse *pulse = &top->pulse;
    json_t *status = NULL, *old = pulse->status;
    int r = source_status(&top->source, &status);

    if (r < 0 || !status)
        return r;

    int64_t now = clock_ns(CLOCK_REALTIME);
    double used = number_field(status, "cpu_ns") + number_field(status, "helpers_cpu_ns");
    double elapsed = (double)now - number_field(status, "started") * SECOND;
    if (old && number_field(old, "started") == number_field(status, "started")) {
        used -= number_field(old, "cpu_ns") + number_field(old, "helpers_cpu_ns");
        elapsed = (double)(now - pulse->status_at_ns);
    }
    pulse->own_cpu_percent = MAX(used, 0) * 100 / MAX(elapsed, 1);
    pulse->status_at_ns = now;
    pulse->status = status;
    json_decref(old);
    return 0;
}

static void add_cause(struct pulse *pulse, json_t *row)
{
    int cause = word_value(cause_word, text_field(row, "cause") ?: "");

    if (cause > 0 && cause < (int)ARRAY_SIZE(pulse->causes))
        pulse->causes[cause] += number_field(row, "count");
}

/* Rates over all of a file. */
static void take_whole(struct pulse *pulse, double seconds)
{
    json_t *totals = json_object_get(pulse->whole, "totals"), *row;
    size_t index;

    memset(pulse->causes, 0, sizeof(pulse->causes));
    json_array_foreach (json_object_get(pulse->whole, "rows"), index, row)
        add_cause(pulse, row);
    pulse->is_sampled = json_is_estimate(totals, "time_ns");
    pulse->faults_per_second = seconds > 0 ? number_field(totals, "faults") / seconds : -1;
    pulse->majors_per_second =
        seconds > 0 && has_field(totals, "major") ? number_field(totals, "major") / seconds : -1;
    pulse->ns_per_second =
        seconds > 0 && has_field(totals, "time_ns") ? number_field(totals, "time_ns") / seconds : -1;
}

/* Rates over the last seconds. The mix of causes stays that of the whole while nothing faults. */
static void take_recent(struct top *top, json_t *rows)
{
    struct pulse *pulse = &top->pulse;
    json_t *totals = json_object_get(pulse->whole, "totals"), *row;
    double start = (double)top_recent_start(top) / SECOND, seconds = top_recent_seconds(top);
    size_t index;

    pulse->faults_per_second = 0;
    pulse->majors_per_second = has_field(totals, "major") ? 0 : -1;
    pulse->ns_per_second = has_field(totals, "time_ns") ? 0 : -1;
    json_array_foreach (rows, index, row) {
        if (number_field(row, "time") < start)
            continue;
        if (pulse->faults_per_second == 0) {
            memset(pulse->causes, 0, sizeof(pulse->causes));
            pulse->is_sampled = false;
        }
        pulse->is_sampled |= lists_estimates(row);
        add_cause(pulse, row);
        pulse->faults_per_second += number_field(row, "count") / seconds;
        pulse->majors_per_second += number_field(row, "major") / seconds;
        pulse->ns_per_second += number_field(row, "time_ns") / seconds;
    }
}

/* Lays the sparkline's steps over the last seconds, or over a file's `window`. */
static void lay_steps(struct top *top, json_t *window, int64_t kept_until_ns)
{
    struct pulse *pulse = &top->pulse;
    double since = number_field(window, "since"), until = MAX(number_field(window, "until"), since);
    double old[PULSE_STEPS], old_first = pulse->first_step;

    if (window) {
        pulse->step_seconds = floor((until - since) / (PULSE_STEPS - 1)) + 1;
        pulse->first_step = floor(since / pulse->step_seconds) * pulse->step_seconds;
        pulse->step_count = MIN((size_t)((until - pulse->first_step) / pulse->step_seconds) + 1, PULSE_STEPS);
    } else {
        pulse->step_seconds = (double)top->grain_ns / SECOND;
        pulse->first_step = round((double)top_pulse_start(top) / SECOND);
        pulse->step_count = PULSE_STEPS;
    }
    memcpy(old, pulse->steps, sizeof(old));
    for (size_t i = 0; i < PULSE_STEPS; i++) {
        double time = pulse->first_step + (double)i, was_at = time - old_first;
        bool is_kept = time < round((double)kept_until_ns / SECOND) && was_at >= 0 && was_at < PULSE_STEPS;

        pulse->steps[i] = is_kept ? old[(size_t)was_at] : 0;
    }
}

static void take_steps(struct pulse *pulse, json_t *rows)
{
    size_t index;
    json_t *row;

    json_array_foreach (rows, index, row) {
        double step = round((number_field(row, "time") - pulse->first_step) / pulse->step_seconds);

        if (step >= 0 && step < (double)pulse->step_count)
            pulse->steps[(size_t)step] += number_field(row, "count");
    }
}

static int ask_steps(struct top *top, double step_seconds, struct question *question)
{
    char interval[32];

    snprintf(interval, sizeof(interval), "%.0f", step_seconds);
    return query_set(question->query, "interval", interval, NULL) ?: source_ask(&top->source, question);
}

int pulse_ask(struct top *top, struct pulse_request *request)
{
    const struct pulse *pulse = &top->pulse;
    int r = top_query(top, true, "cause", &request->whole.query) ?: source_ask(&top->source, &request->whole)
            ?: top_query(top, true, "time,cause", &request->steps.query);

    if (r < 0 || !top_has_present(top))
        return r;
    query_unset(request->steps.query, "sort");
    request->steps_query = query_to_json(request->steps.query);

    /* Seconds that the daemon has folded away would come from its store, each time anew. */
    int64_t since = top_pulse_start(top);
    if (!top->in_history && !top->paused && json_equal(request->steps_query, pulse->steps_query))
        since = MAX(since, ((int64_t)pulse->first_step + PULSE_STEPS - 1) * SECOND);
    request->kept_until_ns = MIN(since, top_recent_start(top));
    top_set_since(request->steps.query, request->kept_until_ns);
    return ask_steps(top, (double)top->grain_ns / SECOND, &request->steps);
}

int pulse_refresh(struct top *top, struct pulse_request *request)
{
    AUTO(json_decref) json_t *whole = NULL, *steps = NULL;
    struct pulse *pulse = &top->pulse;
    bool present = top_has_present(top);
    int r = source_answer(&top->source, &request->whole, &whole);
    json_t *window = json_object_get(whole, "window");

    if (r >= 0 && !present) {
        lay_steps(top, window, 0);
        r = ask_steps(top, pulse->step_seconds, &request->steps);
    }
    r = r ?: source_answer(&top->source, &request->steps, &steps);
    if (r < 0)
        return r;
    json_decref(pulse->whole);
    pulse->whole = TAKE(whole);
    json_decref(pulse->steps_query);
    pulse->steps_query = TAKE(request->steps_query);
    take_whole(pulse, number_field(window, "until") - number_field(window, "since"));
    if (present) {
        lay_steps(top, NULL, request->kept_until_ns);
        take_recent(top, json_object_get(steps, "rows"));
    }
    take_steps(pulse, json_object_get(steps, "rows"));
    return 0;
}

void pulse_request_release(struct pulse_request *request)
{
    question_release(&request->whole);
    question_release(&request->steps);
    json_decref(TAKE(request->steps_query));
}
