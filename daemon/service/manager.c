#include "service/manager.h"

#include "base/clock.h"
#include "base/human.h"
#include "base/text.h"
#include "log.h"
#include "serve/server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#define UPDATE_INTERVAL_US (5 * SECOND / MICROSECOND)
#define UPDATE_ACCURACY_US (SECOND / MICROSECOND)
#define LOSS_MESSAGE_INTERVAL (600 * SECOND)

struct manager {
    const struct service *service;
    void (*give_up)(void *context);
    void *context;
    sd_event_source *timer;
    json_t *features; /* as last logged */
    uint64_t logged_losses;
    int64_t next_loss_message_ns;
    struct error warning;
};

DEFINE_AUTO(struct manager *, manager_free)

int manager_take_socket(int *fd, struct error *error)
{
    int count = sd_listen_fds(true);

    *fd = -1;
    if (count == 0)
        return 0;
    if (count != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) <= 0)
        return error_set(error, -EINVAL,
                         "faultd takes one listening Unix socket from systemd; give faultd.socket a single "
                         "ListenStream= path, and Accept=no");
    *fd = SD_LISTEN_FDS_START;
    fcntl(*fd, F_SETFL, fcntl(*fd, F_GETFL) | O_NONBLOCK);
    return 0;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static uint64_t count_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* What is off from the start is a fact about the machine; what goes off later is a warning. */
static void log_features(struct manager *manager, json_t *features)
{
    const char *name = NULL;
    json_t *feature = NULL;

    json_object_foreach (features, name, feature) {
        const json_t *before = json_object_get(manager->features, name);
        bool is_on = json_is_true(json_object_get(feature, "on"));

        if (is_on == !json_is_false(json_object_get(before, "on")))
            continue;
        if (is_on)
            log_message(LOG_INFO, "%s: on", name);
        else
            log_message(before ? LOG_WARNING : LOG_INFO, "%s: off: %s", name, text_of(feature, "reason"));
    }
    json_decref(manager->features);
    manager->features = json_incref(features);
}

static void log_losses(struct manager *manager, uint64_t lost)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (lost == manager->logged_losses || now < manager->next_loss_message_ns)
        return;
    log_message(LOG_WARNING, "lost %s faults that came faster than it could read; raise ring-size",
                human_count(lost - manager->logged_losses).text);
    manager->logged_losses = lost;
    manager->next_loss_message_ns = now + LOSS_MESSAGE_INTERVAL;
}

static void notify(const struct manager *manager, const json_t *status, const char *state)
{
    AUTO_BUFFER struct buffer line = {0}, printable = {0};

    buffer_printf(&line, "Recording %s (%s): %s faults, %s lost%s%s", text_of(status, "scope"),
                  text_of(status, "capture"), human_count(count_of(status, "faults")).text,
                  human_count(count_of(status, "lost")).text, *manager->warning.text ? "; " : "",
                  manager->warning.text);
    text_append_printable(&printable, line.data ?: "");
    sd_notifyf(false, "%sSTATUS=%s", state, printable.data ?: "");
}

static void update(struct manager *manager, const char *state)
{
    json_t *status = status_to_json(manager->service);

    if (!manager->features)
        log_message(LOG_INFO, "version " FAULTD_VERSION " is recording %s (%s)", text_of(status, "scope"),
                    text_of(status, "capture"));
    log_features(manager, json_object_get(status, "features"));
    log_losses(manager, count_of(status, "lost"));
    notify(manager, status, state);
    json_decref(status);
}

static int on_timer(sd_event_source *source, UNUSED uint64_t now, void *context)
{
    struct manager *manager = context;

    sd_event_source_set_time_relative(source, UPDATE_INTERVAL_US);
    sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
    update(manager, "");
    /* No process is left with the privileges to start another helper. */
    if (!helper_is_running(manager->service->helper) && sd_watchdog_enabled(false, NULL) > 0)
        manager->give_up(manager->context);
    return 0;
}

int manager_new(sd_event *event, const struct service *service, void (*give_up)(void *context), void *context,
                struct manager **out)
{
    AUTO(manager_free) struct manager *manager = calloc(1, sizeof(*manager));

    if (!manager)
        return -ENOMEM;
    *manager = (struct manager){.service = service, .give_up = give_up, .context = context};
    int r = sd_event_add_time_relative(event, &manager->timer, CLOCK_MONOTONIC, UPDATE_INTERVAL_US,
                                       UPDATE_ACCURACY_US, on_timer, manager);
    if (r < 0)
        return r;
    update(manager, "READY=1\n");
    /* The pings come from the loop that drains the rings, so they stop if it does. */
    r = sd_event_set_watchdog(event, true);
    if (r < 0)
        return r;
    *out = TAKE(manager);
    return 0;
}

void manager_free(struct manager *manager)
{
    if (!manager)
        return;
    sd_event_source_disable_unref(manager->timer);
    json_decref(manager->features);
    free(manager);
}

void manager_reloading(void)
{
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_ns(CLOCK_MONOTONIC) / MICROSECOND);
}

void manager_reloaded(struct manager *manager, const char *warning)
{
    error_format(&manager->warning, "%s", warning ?: "");
    update(manager, "READY=1\n");
}

void manager_stopping(struct manager *manager)
{
    sd_event_source_set_enabled(manager->timer, SD_EVENT_OFF);
    sd_notify(false, "STOPPING=1\nSTATUS=Stopping");
}
