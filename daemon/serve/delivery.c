#include "serve/delivery.h"

#include "access/restrict.h"
#include "base/clock.h"
#include "model/words.h"
#include "query/filter.h"
#include "query/frames.h"
#include "query/profile_fields.h"
#include "serve/namespace.h"

#define EVENTS_A_REPLY 64
#define MAX_UNSENT_SIZE (3 << 20)
#define MAX_UNSENT_A_POOL (48 << 20)
#define MAX_MATCHING_STEPS (16 << 20)

void client_send_events(struct client *client, json_t *events)
{
    varlink_append_reply(&client->output,
                         json_pack("{so so}", "events", events, "lost", json_count(client->missed_events)),
                         true);
    client->missed_events = 0;
}

static void set_fault_fields(struct row *row, struct profile *profile, const struct single_fault *single)
{
    const struct fault_row *fault = &single->fault;
    struct shown_frame site = frame_innermost(profile, fault->frame),
                       caller = frame_caller(profile, fault->stack, fault->frame);

    row_set_address(row, FIELD_ADDRESS, single->address);
    row_set_ip(row, profile, fault->frame);
    row_set_text(row, FIELD_KIND, kind_word(fault->kind));
    row_set_text(row, FIELD_CAUSE, cause_word(fault->cause));
    row_set_count_if(row, FIELD_MAJOR, fault->severity, fault->severity == SEVERITY_MAJOR);
    row_set_count_if(row, FIELD_TIME_NS, fault->latency, fault->time_ns);
    row_set_name(row, FIELD_FUNCTION, profile, site.function);
    row_set_name(row, FIELD_CALLER, profile, caller.function);
    row_set_name(row, FIELD_OBJECT, profile, site.object);
    row_set_name(row, FIELD_MAPPING, profile, profile_mapping(profile, fault->mapping)->name);
}

static json_t *event_to_json(struct profile *profile, const struct event *event, bool hide_address)
{
    const struct thread_row *thread = profile_thread(profile, event->single.fault.thread);
    AUTO(row_unref) struct row *row = row_new();

    row_set_text(row, FIELD_EVENT, event->name);
    row_set_time(row, FIELD_EVENT_TIME, event->single.fault.span.first_ns);
    row_set_name(row, FIELD_EVENT_COMM, profile, thread->name);
    row_set_nonzero(row, FIELD_EVENT_TID, thread->tid);
    row_set_nonzero(row, FIELD_EVENT_PID, profile_process(profile, thread->process)->pid);
    row_set_integer(row, FIELD_EVENT_CPU, event->single.cpu);
    if (!event->fields)
        set_fault_fields(row, profile, &event->single);
    if (hide_address)
        row_set_unknown(row, FIELD_ADDRESS);

    json_t *json = row_to_json(NULL, row);
    json_object_update(json, event->fields);
    return json;
}

/* A glob can take as many steps as its length times the text's, and the user chooses both. */
static bool is_cheap_to_filter(const struct client *client, struct profile *profile,
                               const struct fault_row *fault)
{
    struct frame_walk walk = frame_walk_start(
        profile, query_has(client->request.queries[0], QUERY_UNDER) ? fault->stack : 0, fault->frame);
    struct shown_frame shown;
    size_t steps = 0;

    while (steps <= MAX_MATCHING_STEPS && frame_walk_next(&walk, &shown))
        steps += client->query_size * strlen(profile_text(profile, shown.function) ?: "");
    return steps <= MAX_MATCHING_STEPS;
}

/* One flush, for one client. */
struct delivery {
    struct client *client;
    struct profile *profile;
    struct filter *filter;
    json_t *rows;
    int64_t charged_ns;
};

static void charge(struct delivery *delivery)
{
    int64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    account_charge(delivery->client->account, now - delivery->charged_ns);
    delivery->charged_ns = now;
}

static bool can_send(const struct client *client)
{
    return client->output.size <
           MIN(MAX_UNSENT_SIZE, MAX_UNSENT_A_POOL / client->account->pool->share.followers);
}

static void deliver(struct delivery *delivery, const struct event *event, bool hide_address)
{
    struct client *client = delivery->client;

    if (!filter_fault(delivery->filter, &event->single.fault))
        return;
    json_t *row = can_send(client) ? event_to_json(delivery->profile, event, hide_address) : NULL;
    if (json_array_append_new(delivery->rows, row) < 0)
        client->missed_events++;
    if (json_array_size(delivery->rows) == EVENTS_A_REPLY) {
        client_send_events(client, delivery->rows);
        delivery->rows = json_array();
    }
}

static void deliver_restricted(struct delivery *delivery, struct event event)
{
    struct client *client = delivery->client;

    fault_hide_kernel(delivery->profile, &event.single.fault);
    if (is_cheap_to_filter(client, delivery->profile, &event.single.fault))
        deliver(delivery, &event, is_kernel_address(event.single.address));
    else
        client->missed_events++;
    charge(delivery);
}

static bool may_see(const struct client *client, const struct profile *profile, const struct event *event)
{
    return !client->account->is_restricted ||
           user_sees_thread(profile, event->single.fault.thread, client->account->uid);
}

static void send_events(struct client *client, struct profile *profile, const struct event *events,
                        size_t count)
{
    struct delivery delivery = {client, profile, NULL, json_array(), clock_ns(CLOCK_THREAD_CPUTIME_ID)};
    uint32_t own_namespace = client->server->pid_namespace;
    bool is_served = account_has_time(client->account);
    bool is_elsewhere = is_served && client->pid_namespace != own_namespace;

    if (is_elsewhere)
        profile_translate_pids(profile, own_namespace, client->pid_namespace);
    is_served = is_served && filter_new(profile, client->request.queries[0], &delivery.filter) == 0;
    for (size_t i = 0; i < count; i++) {
        if (!may_see(client, profile, &events[i]))
            continue;
        if (!is_served || !account_has_time(client->account))
            client->missed_events++;
        else if (client->account->is_restricted)
            deliver_restricted(&delivery, events[i]);
        else
            deliver(&delivery, &events[i], false);
    }
    if (json_array_size(delivery.rows))
        client_send_events(client, TAKE(delivery.rows));
    json_decref(delivery.rows);
    filter_free(delivery.filter);
    if (is_elsewhere)
        profile_translate_pids(profile, own_namespace, own_namespace);
    if (client->account->is_restricted)
        charge(&delivery);
}

void client_deliver(struct client *client, const struct event *events, size_t count)
{
    struct profile *profile = recorder_profile(client->server->service.recorder);
    size_t first = 0;

    while (first < count && !may_see(client, profile, &events[first]))
        first++;
    if (first < count)
        send_events(client, profile, events + first, count - first);
    if (client->missed_events && can_send(client))
        client_send_events(client, json_array());
}
