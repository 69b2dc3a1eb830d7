#include "metrics/metrics.h"

#include "metrics/address.h"
#include "metrics/counters.h"
#include "metrics/exposition.h"
#include "metrics/growth.h"
#include "metrics/http.h"
#include "metrics/own_metrics.h"
#include "metrics/profiles.h"

#include <errno.h>

#define LONGEST_WAIT_NS (2 * SECOND)
#define TIME_SHARE 10 /* scrapes get one part in so many of the event loop's time */
#define MAX_SCRAPES (HTTP_MAX_CONNECTIONS / 2)

struct scrape {
    struct http_request *request;
    struct barrier barrier;
};

struct metrics {
    const struct service *service;
    char address[ADDRESS_TEXT_SIZE];
    struct http *http;
    struct counters *counters;
    struct own_metrics own;
    struct profiles *profiles; /* NULL without --metrics-pprof */
    struct scrape scrapes[MAX_SCRAPES];
    size_t scrape_count;
    int64_t next_answer_ns;
    int64_t began_ns; /* Unix time */
};

static bool is_due(const struct metrics *metrics, struct scrape *scrape, int64_t now)
{
    recorder_reached(metrics->service->recorder, &scrape->barrier, false);
    return scrape->barrier.counted || now - scrape->barrier.time_ns > LONGEST_WAIT_NS;
}

/* One text serves all the scrapes that are due. */
static void answer_scrapes(struct metrics *metrics)
{
    AUTO_BUFFER struct buffer text = {0};
    int64_t now = clock_ns(CLOCK_MONOTONIC);
    size_t due = 0;

    while (now >= metrics->next_answer_ns && due < metrics->scrape_count &&
           is_due(metrics, &metrics->scrapes[due], now))
        due++;
    if (!due)
        return;

    int64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    recorder_flush(metrics->service->recorder);
    counters_update(metrics->counters, recorder_profile(metrics->service->recorder));
    counters_expose(metrics->counters, clock_ns(CLOCK_REALTIME), &text);
    growth_expose(recorder_profile(metrics->service->recorder),
                  (struct span){metrics->began_ns, clock_ns(CLOCK_REALTIME)}, &text);
    own_metrics_expose(&metrics->own, metrics->service, &text);
    for (size_t i = 0; i < due; i++) {
        if (text.error)
            http_reply_text(metrics->scrapes[i].request, HTTP_FAILED, "faultd is out of memory\n");
        else
            http_reply(metrics->scrapes[i].request, HTTP_OK, EXPOSITION_TYPE, text.data, text.size);
    }
    metrics->scrape_count -= due;
    memmove(metrics->scrapes, metrics->scrapes + due, metrics->scrape_count * sizeof(*metrics->scrapes));
    metrics->next_answer_ns = now + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * TIME_SHARE;
}

static void take_scrape(struct metrics *metrics, struct http_request *request)
{
    if (metrics->scrape_count == MAX_SCRAPES) {
        http_reply_text(request, HTTP_UNAVAILABLE, "too many scrapes at once; try again\n");
        return;
    }
    struct barrier barrier = recorder_barrier(metrics->service->recorder);
    metrics->scrapes[metrics->scrape_count++] = (struct scrape){request, barrier};
    answer_scrapes(metrics);
}

static void on_request(void *context, struct http_request *request, const char *path)
{
    struct metrics *metrics = context;

    if (streq(path, "/metrics"))
        take_scrape(metrics, request);
    else if (streq(path, PROFILES_PATH) && metrics->profiles)
        profiles_take(metrics->profiles, request);
    else
        http_reply_text(request, streq(path, "/") ? HTTP_OK : HTTP_NOT_FOUND,
                        "faultd serves /metrics, and with --metrics-pprof also " PROFILES_PATH "\n");
}

int metrics_new(sd_event *event, const struct service *service, struct metrics **out, struct error *error)
{
    const struct options *options = service->options;
    AUTO(metrics_free) struct metrics *metrics = NULL;

    *out = NULL;
    if (!options->metrics_listen)
        return 0;
    metrics = calloc(1, sizeof(*metrics));
    if (!metrics || counters_new(&metrics->counters) < 0 ||
        (options->metrics_pprof && profiles_new(event, service, &metrics->profiles) < 0))
        return error_set(error, -ENOMEM, "out of memory");
    metrics->service = service;
    metrics->began_ns = clock_ns(CLOCK_REALTIME);

    int fd = address_listen(options->metrics_listen, metrics->address, error);
    int r = fd < 0 ? fd : http_new(event, fd, on_request, metrics, &metrics->http, error);
    if (r < 0)
        return r;
    *out = TAKE(metrics);
    return 0;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    for (size_t i = 0; i < metrics->scrape_count; i++)
        http_reply_text(metrics->scrapes[i].request, HTTP_UNAVAILABLE, "faultd is stopping\n");
    profiles_free(metrics->profiles);
    http_free(metrics->http);
    counters_free(metrics->counters);
    free(metrics);
}

const char *metrics_address(const struct metrics *metrics)
{
    return metrics ? metrics->address : NULL;
}

void metrics_progress(struct metrics *metrics)
{
    if (!metrics)
        return;
    answer_scrapes(metrics);
    if (metrics->profiles)
        profiles_progress(metrics->profiles);
}

void metrics_before_folding(struct metrics *metrics)
{
    if (metrics)
        counters_update(metrics->counters, recorder_profile(metrics->service->recorder));
}

void metrics_after_folding(struct metrics *metrics)
{
    if (metrics)
        counters_skip(metrics->counters, recorder_profile(metrics->service->recorder));
}
