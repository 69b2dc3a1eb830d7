#include "metrics/profiles.h"

#include "base/clock.h"
#include "base/parse.h"
#include "child.h"
#include "query/report.h"
#include "views/pprof.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_ORDERS 8
#define MAX_SECONDS 600
#define PATIENCE_NS (2 * SECOND)
#define MAX_PROFILE_SIZE (32 << 20)
#define MAX_CPU_SECONDS 60

struct order {
    struct http_request *request; /* NULL if this place is free */
    struct span window;           /* Unix time; zeros for all that is in memory */
    int64_t due_ns;               /* CLOCK_MONOTONIC */
    struct barrier barrier;       /* set once it is due */
};

struct profiles {
    sd_event *event;
    struct recorder *recorder;
    struct order orders[MAX_ORDERS];
    struct order *running;
    struct child *child;
};

int profiles_new(sd_event *event, struct recorder *recorder, struct profiles **out)
{
    struct profiles *profiles = malloc(sizeof(*profiles));

    if (!profiles)
        return -ENOMEM;
    *profiles = (struct profiles){.event = event, .recorder = recorder};
    *out = profiles;
    return 0;
}

void profiles_free(struct profiles *profiles)
{
    if (!profiles)
        return;
    child_free(profiles->child);
    for (size_t i = 0; i < MAX_ORDERS; i++)
        if (profiles->orders[i].request)
            http_reply_text(profiles->orders[i].request, HTTP_UNAVAILABLE, "faultd is stopping\n");
    free(profiles);
}

static int write_profile(void *context, FILE *stream)
{
    const struct profiles *profiles = context;
    struct profile *profile = recorder_profile(profiles->recorder);
    struct span window = profiles->running->window;
    AUTO(query_free) struct query *query = NULL;
    AUTO(answer_free) struct answer *summary = NULL;
    int r = query_new(&query);

    recorder_finish_profile(profiles->recorder);
    if (r == 0 && window.last_ns) {
        query_set_time(query, QUERY_SINCE, window.first_ns);
        query_set_time(query, QUERY_UNTIL, window.last_ns - 1);
    }
    r = r ?: report_summarize(profile, query, NULL, &summary);
    if (r < 0)
        return r;
    if (window.last_ns) {
        row_set_time(summary->window, FIELD_SINCE, window.first_ns);
        row_set_time(summary->window, FIELD_UNTIL, window.last_ns);
    }
    return pprof_write(&(struct pprof_job){profile, query, SORT_COUNT, summary, true}, stream);
}

static void on_profile(void *context, int fd, off_t size)
{
    struct profiles *profiles = context;
    struct http_request *request = TAKE(profiles->running->request);

    child_free(TAKE(profiles->child));
    profiles->running = NULL;
    if (fd < 0)
        http_reply_text(request, HTTP_FAILED, "faultd could not make the profile; ask for fewer seconds\n");
    else
        http_reply_file(request, fd, size);
}

static bool is_ready(struct profiles *profiles, struct order *order)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (now < order->due_ns)
        return false;
    if (!order->barrier.time_ns)
        order->barrier = recorder_barrier(profiles->recorder);
    return recorder_reached(profiles->recorder, &order->barrier, false) || now - order->due_ns > PATIENCE_NS;
}

void profiles_progress(struct profiles *profiles)
{
    struct child_job job = {write_profile, on_profile, profiles, {MAX_PROFILE_SIZE, MAX_CPU_SECONDS}, 0};
    struct order *next = NULL;

    for (struct order *order = profiles->orders; order < profiles->orders + MAX_ORDERS; order++) {
        if (!order->request || order == profiles->running)
            continue;
        if (http_client_has_left(order->request))
            http_reply_text(TAKE(order->request), HTTP_BAD_REQUEST, "keep the connection open\n");
        else if (is_ready(profiles, order) && (!next || order->due_ns < next->due_ns))
            next = order;
    }
    if (!next || profiles->running)
        return;
    profiles->running = next;
    if (child_new(profiles->event, &job, &profiles->child) < 0)
        on_profile(profiles, -1, 0);
}

void profiles_take(struct profiles *profiles, struct http_request *request)
{
    const char *argument = http_argument(request, "seconds");
    struct order *order = profiles->orders;
    uint64_t seconds = 0;

    if (http_argument_count(request) > (argument != NULL) ||
        (argument && (parse_unsigned(argument, MAX_SECONDS, &seconds) < 0 || !seconds))) {
        http_reply_text(request, HTTP_BAD_REQUEST, "the only parameter is seconds, from 1 to 600\n");
        return;
    }
    while (order < profiles->orders + MAX_ORDERS && order->request)
        order++;
    if (order == profiles->orders + MAX_ORDERS) {
        http_reply_text(request, HTTP_UNAVAILABLE, "too many profiles at once; try again\n");
        return;
    }

    /* A window of whole buckets is exact, and the next scrape's begins where it ends. */
    int64_t unix_ns = clock_ns(CLOCK_REALTIME), since = recorder_bucket_ns(unix_ns);
    *order = (struct order){.request = request, .due_ns = clock_ns(CLOCK_MONOTONIC)};
    if (seconds) {
        order->window = (struct span){since, since + (int64_t)seconds * SECOND};
        order->due_ns += order->window.last_ns - unix_ns;
    }
}
