#include "metrics/profiles.h"

#include "base/clock.h"
#include "base/parse.h"
#include "child.h"
#include "history/history.h"
#include "query/report.h"
#include "symbols/held_names.h"
#include "views/pprof.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_PENDING 8
#define MAX_SECONDS 600
#define LONGEST_WAIT_NS (2 * SECOND)
#define MAX_PROFILE_SIZE (32 << 20)
#define MAX_CPU_SECONDS 60

struct pending {
    struct http_request *request; /* NULL if this place is free */
    struct span window;           /* Unix time; zeros for all that is in memory */
    int64_t due_ns;               /* CLOCK_MONOTONIC */
    struct barrier barrier;       /* set once it is due */
};

struct profiles {
    sd_event *event;
    const struct service *service;
    struct pending pending[MAX_PENDING];
    struct pending *running;
    struct child *child;
};

int profiles_new(sd_event *event, const struct service *service, struct profiles **out)
{
    struct profiles *profiles = malloc(sizeof(*profiles));

    if (!profiles)
        return -ENOMEM;
    *profiles = (struct profiles){.event = event, .service = service};
    *out = profiles;
    return 0;
}

void profiles_free(struct profiles *profiles)
{
    if (!profiles)
        return;
    child_free(profiles->child);
    for (size_t i = 0; i < MAX_PENDING; i++)
        if (profiles->pending[i].request)
            http_reply_text(profiles->pending[i].request, HTTP_UNAVAILABLE, "faultd is stopping\n");
    free(profiles);
}

static int write_profile(void *context, FILE *stream)
{
    const struct profiles *profiles = context;
    struct profile *profile = recorder_profile(profiles->service->recorder);
    struct span window = profiles->running->window;
    AUTO(query_free) struct query *query = NULL;
    AUTO(answer_free) struct answer *summary = NULL;
    int r = query_new(&query);

    recorder_finish_profile(profiles->service->recorder);
    if (r == 0 && window.last_ns) {
        query_set_time(query, QUERY_SINCE, window.first_ns);
        query_set_time(query, QUERY_UNTIL, window.last_ns - 1);
        /* A fold may have taken the window's seconds from the live profile. */
        history_load_window(profiles->service->history, (struct history_request){.query = query}, &profile);
    }
    r = r ?: report_summarize(profile, query, NULL, &summary);
    if (r != 0)
        return r;
    if (window.last_ns) {
        row_set_time(summary->window, FIELD_SINCE, window.first_ns);
        row_set_time(summary->window, FIELD_UNTIL, window.last_ns);
    }
    return pprof_write(&(struct pprof_job){profile, query, SORT_COUNT, summary, .without_addresses = true},
                       stream);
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

static bool is_ready(struct profiles *profiles, struct pending *slot)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (now < slot->due_ns)
        return false;
    if (!slot->barrier.time_ns)
        slot->barrier = recorder_barrier(profiles->service->recorder);
    files_hurry_names(recorder_files(profiles->service->recorder));
    return recorder_reached(profiles->service->recorder, &slot->barrier, false) ||
           now - slot->due_ns > LONGEST_WAIT_NS;
}

void profiles_progress(struct profiles *profiles)
{
    struct child_job job = {write_profile,
                            on_profile,
                            profiles,
                            {MAX_PROFILE_SIZE, MAX_CPU_SECONDS},
                            history_directory(profiles->service->history)};
    struct pending *next = NULL;

    for (struct pending *slot = profiles->pending; slot < profiles->pending + MAX_PENDING; slot++) {
        if (!slot->request || slot == profiles->running)
            continue;
        if (http_client_has_left(slot->request))
            http_reply_text(TAKE(slot->request), HTTP_BAD_REQUEST, "keep the connection open\n");
        else if (is_ready(profiles, slot) && (!next || slot->due_ns < next->due_ns))
            next = slot;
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
    struct pending *slot = profiles->pending;
    uint64_t seconds = 0;

    if (http_argument_count(request) > (argument != NULL) ||
        (argument && (parse_unsigned(argument, MAX_SECONDS, &seconds) < 0 || !seconds))) {
        http_reply_text(request, HTTP_BAD_REQUEST, "the only parameter is seconds, from 1 to 600\n");
        return;
    }
    while (slot < profiles->pending + MAX_PENDING && slot->request)
        slot++;
    if (slot == profiles->pending + MAX_PENDING) {
        http_reply_text(request, HTTP_UNAVAILABLE, "too many profiles at once; try again\n");
        return;
    }

    /* A window of whole buckets is exact, and the next scrape's begins where it ends. */
    int64_t unix_ns = clock_ns(CLOCK_REALTIME), since = recorder_bucket_ns(unix_ns);
    *slot = (struct pending){.request = request, .due_ns = clock_ns(CLOCK_MONOTONIC)};
    if (seconds) {
        slot->window = (struct span){since, since + (int64_t)seconds * SECOND};
        slot->due_ns += slot->window.last_ns - unix_ns;
    }
}
