/* The Follow method: single events, held just long enough to be named. What cannot be sent is counted. */
#include "serve/client.h"

#include "base/clock.h"
#include "model/words.h"
#include "query/filter.h"
#include "query/frames.h"
#include "query/values.h"
#include "serve/namespace.h"

#define MAX_EVENTS 8192 /* between flushes; it bounds the time that followers take from the drain */
#define EVENTS_A_REPLY 64
#define MAX_UNSENT_SIZE (3 << 20)
#define NAME_PATIENCE_NS (500 * MILLISECOND)

struct event {
    struct single_fault single; /* of another event, only the thread, the time and the CPU */
    const char *name;
    json_t *fields; /* NULL for a fault */
};

static uint64_t lost_in_kernel(const struct server *server)
{
    return capture_lost(server->service.capture, RECORD_LOSS_FAULTS) +
           capture_lost(server->service.capture, RECORD_LOSS_HYPERCALLS);
}

static void reply(struct client *client, json_t *events)
{
    varlink_append_reply(&client->output,
                         json_pack("{so so}", "events", events, "lost", json_count(client->missed_events)),
                         true);
    client->missed_events = 0;
}

void client_start_following(struct client *client)
{
    struct server *server = client->server;

    recorder_barrier(server->service.recorder); /* Earlier events are not this client's. */
    server_flush_events(server);
    server->followers++;
    client->state = CLIENT_FOLLOWING;
    recorder_follow(server->service.recorder, true);
    reply(client, json_array());
}

void client_stop_following(struct client *client)
{
    if (client->state != CLIENT_FOLLOWING)
        return;
    client->state = CLIENT_IDLE;
    recorder_follow(client->server->service.recorder, --client->server->followers > 0);
    if (!client->server->followers)
        server_flush_events(client->server);
}

bool server_has_followers(const struct server *server)
{
    return server->followers > 0;
}

static void push(struct server *server, const struct event *event)
{
    if (!server->events.size)
        server->first_event_ns = clock_ns(CLOCK_MONOTONIC);
    if (server->events.size == MAX_EVENTS * sizeof(*event) ||
        buffer_append(&server->events, event, sizeof(*event)) < 0) {
        server->dropped_events++;
        json_decref(event->fields);
    }
}

void server_push_fault(struct server *server, const struct single_fault *fault)
{
    push(server,
         &(struct event){*fault, fault->fault.mode == MODE_KERNEL ? "page_fault_kernel" : "page_fault_user",
                         NULL});
}

void server_push_event(struct server *server, const char *name, uint32_t thread, int64_t unix_ns,
                       uint32_t cpu, json_t *fields)
{
    push(server, &(struct event){
                     {.fault = {.thread = thread, .span = {unix_ns, unix_ns}}, .cpu = cpu}, name, fields});
}

static void set_fault_fields(json_t *row, struct profile *profile, const struct single_fault *single)
{
    const struct fault_row *fault = &single->fault;
    struct shown_frame site = frame_innermost(profile, fault->frame),
                       caller = frame_caller(profile, fault->stack, fault->frame);

    json_object_set_new(row, "address", json_hex(single->address));
    json_object_set_new(row, "ip", json_ip(profile, fault->frame));
    json_object_set_new(row, "kind", json_text_or_null(kind_word(fault->kind)));
    json_object_set_new(row, "cause", json_text_or_null(cause_word(fault->cause)));
    json_object_set_new(row, "major",
                        fault->severity ? json_integer(fault->severity == SEVERITY_MAJOR) : json_null());
    json_object_set_new(row, "time_ns", fault->latency ? json_count(fault->time_ns) : json_null());
    json_object_set_new(row, "function", json_profile_text(profile, site.function));
    json_object_set_new(row, "caller", json_profile_text(profile, caller.function));
    json_object_set_new(row, "object", json_profile_text(profile, site.object));
    json_object_set_new(row, "mapping",
                        json_profile_text(profile, profile_mapping(profile, fault->mapping)->name));
}

static json_t *event_json(struct profile *profile, const struct event *event)
{
    const struct thread_row *thread = profile_thread(profile, event->single.fault.thread);
    json_t *row =
        json_pack("{ss so}", "event", event->name, "Time", json_seconds(event->single.fault.span.first_ns));

    json_object_set_new(row, "__comm", json_profile_text(profile, thread->name));
    json_object_set_new(row, "__pid", json_id_or_null(thread->tid));
    json_object_set_new(row, "__tgid", json_id_or_null(profile_process(profile, thread->process)->pid));
    json_object_set_new(row, "__cpu", json_integer(event->single.cpu));
    if (event->fields)
        json_object_update(row, event->fields);
    else
        set_fault_fields(row, profile, &event->single);
    return row;
}

static void send_events(struct client *client, struct profile *profile, const struct event *events,
                        size_t count)
{
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(json_decref) json_t *rows = json_array();
    bool can_send = client->output.size < MAX_UNSENT_SIZE;

    if (filter_new(profile, client->query, &filter) < 0) {
        client->missed_events += count;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!filter_fault(filter, &events[i].single.fault))
            continue;
        if (!can_send || json_array_append_new(rows, event_json(profile, &events[i])) < 0)
            client->missed_events++;
        if (json_array_size(rows) == EVENTS_A_REPLY) {
            reply(client, rows);
            rows = json_array();
            can_send = client->output.size < MAX_UNSENT_SIZE;
        }
    }
    if (can_send && (json_array_size(rows) || client->missed_events))
        reply(client, TAKE(rows));
}

bool events_are_due(const struct server *server)
{
    struct worker_counts names = files_worker_counts(recorder_files(server->service.recorder), NAME_WORKER);

    return server->followers && (names.answered == names.asked || !server->events.size ||
                                 clock_ns(CLOCK_MONOTONIC) - server->first_event_ns > NAME_PATIENCE_NS);
}

void server_flush_events(struct server *server)
{
    struct profile *profile = recorder_profile(server->service.recorder);
    const struct event *events = (const struct event *)server->events.data;
    size_t count = server->events.size / sizeof(*events);
    uint64_t lost = lost_in_kernel(server);
    struct client *client = NULL;

    LIST_FOREACH (client, &server->clients, link) {
        bool is_elsewhere = count && client->pid_namespace != server->pid_namespace;

        if (client->state != CLIENT_FOLLOWING)
            continue;
        client->missed_events += server->dropped_events + lost - server->lost_at_last_flush;
        if (is_elsewhere)
            profile_translate_pids(profile, server->pid_namespace, client->pid_namespace);
        if (count || client->missed_events)
            send_events(client, profile, events, count);
        if (is_elsewhere)
            profile_translate_pids(profile, server->pid_namespace, server->pid_namespace);
    }
    for (size_t i = 0; i < count; i++)
        json_decref(events[i].fields);
    buffer_release(&server->events);
    server->dropped_events = 0;
    server->lost_at_last_flush = lost;
}
