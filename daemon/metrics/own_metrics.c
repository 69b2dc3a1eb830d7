#include "metrics/own_metrics.h"

#include "metrics/exposition.h"
#include "query/query.h"

static uint64_t number(json_t *status, const char *field)
{
    return json_integer_value(json_object_get(status, field));
}

static void expose_losses(const struct service *service, struct buffer *out)
{
    static const char name[] = "faultd_lost_events_total";
    static const char *const events[RECORD_LOSS_COUNT] = {
        [RECORD_LOSS_FAULTS] = "fault",
        [RECORD_LOSS_HYPERCALLS] = "hypercall",
        [RECORD_LOSS_GUEST_FAULTS] = "guest_fault",
    };

    expose_family(out, name, "counter", "Events that the kernel side saw and could not deliver.");
    for (int kind = 0; kind < RECORD_LOSS_COUNT; kind++)
        expose_count(out, name, LABELS("event", events[kind]), capture_lost(service->capture, kind));
}

static void expose_cost(struct own_metrics *own, json_t *status, struct buffer *out)
{
    static const char cpu[] = "faultd_cpu_seconds_total", memory[] = "faultd_resident_memory_bytes";
    uint64_t reading = number(status, "helpers_cpu_ns");

    own->helpers_cpu_ns += MAX(reading, own->last_reading_ns) - own->last_reading_ns;
    own->last_reading_ns = reading;
    expose_family(out, cpu, "counter", "CPU time of faultd's own processes.");
    expose_seconds(out, cpu, LABELS("process", "main"), number(status, "cpu_ns"));
    expose_seconds(out, cpu, LABELS("process", "helpers"), own->helpers_cpu_ns);
    expose_family(out, memory, "gauge", "Resident memory of faultd's own processes.");
    expose_count(out, memory, LABELS("process", "main"), number(status, "rss_bytes"));
    expose_count(out, memory, LABELS("process", "helpers"), number(status, "helpers_rss_bytes"));
}

static void expose_figures(json_t *status, struct buffer *out)
{
    static const struct {
        const char *field, *name, *help;
    } figures[] = {
        {"ring_bytes", "faultd_ring_bytes", "Size of all ring buffers."},
        {"profile_bytes", "faultd_profile_bytes", "Size of the profile in memory."},
        {"max_memory", "faultd_max_memory_bytes", "The cap that --max-memory sets."},
        {"history_bytes", "faultd_history_bytes", "Size of the stored history."},
        {"processes", "faultd_processes", "Processes that faultd tracks."},
        {"folds", "faultd_folds_total", "Times that the profile was compacted at its cap."},
        {"worker_restarts", "faultd_worker_restarts_total", "Restarts of symbol workers."},
    };

    for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
        if (!json_is_integer(json_object_get(status, figures[i].field)))
            continue;
        expose_family(out, figures[i].name, ends_with(figures[i].name, "_total") ? "counter" : "gauge",
                      figures[i].help);
        expose_count(out, figures[i].name, NULL, number(status, figures[i].field));
    }
}

static void expose_identity(const struct service *service, json_t *status, struct buffer *out)
{
    const char *feature = NULL;
    json_t *state = NULL;

    expose_family(out, "faultd_info", "gauge", "The version and the capture level.");
    expose_count(
        out, "faultd_info",
        LABELS("capture", json_string_value(json_object_get(status, "capture")), "version", FAULTD_VERSION),
        1);
    expose_family(out, "faultd_start_time_seconds", "gauge", "When faultd started, in Unix time.");
    expose_seconds(out, "faultd_start_time_seconds", NULL, service->started_ns);
    expose_family(out, "faultd_feature_enabled", "gauge", "1 if it is on; faultctl status says why not.");
    json_object_foreach (json_object_get(status, "features"), feature, state)
        expose_count(out, "faultd_feature_enabled", LABELS("feature", feature),
                     json_is_true(json_object_get(state, "on")));
}

void own_metrics_expose(struct own_metrics *own, const struct service *service, struct buffer *out)
{
    AUTO(json_decref) json_t *status = status_to_json(service);

    expose_losses(service, out);
    if (!status)
        return;
    expose_cost(own, status, out);
    expose_figures(status, out);
    expose_identity(service, status, out);
}
