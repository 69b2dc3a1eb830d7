/* The Follow method: single events, held just long enough to be named. What cannot be sent is counted. */
#include "serve/delivery.h"

#include "access/restrict.h"
#include "base/clock.h"

#define MAX_EVENTS 8192 /* between flushes; it bounds the time that followers take from the drain */
#define MAX_RESTRICTED_QUERY_SIZE 1024
#define NAME_PATIENCE_NS (500 * MILLISECOND)

/* Nobody knows whose events the kernel side lost. */
static uint64_t losses_of(const struct client *client)
{
    struct capture *capture = client->server->service.capture;

    return capture_lost(capture, RECORD_LOSS_FAULTS) + capture_lost(capture, RECORD_LOSS_HYPERCALLS) +
           client->account->dropped_events;
}

static const char *why_not_follow(const struct client *client)
{
    const struct account *account = client->account;
    const struct limits *limits = account->pool->limits;

    if (account->share.followers >= limits->account.followers ||
        account->pool->share.followers >= limits->pool.followers)
        return "faultd has too many followers; end one, or try again";
    if (account->is_restricted && client->query_size > MAX_RESTRICTED_QUERY_SIZE)
        return "these filters are too long to follow without root or the faultd group; give shorter ones";
    return NULL;
}

void client_start_following(struct client *client)
{
    struct server *server = client->server;
    AUTO(json_decref) json_t *query = query_to_json(client->request.queries[0]);

    client->query_size = json_dumpb(query, NULL, 0, JSON_COMPACT);
    const char *refusal = why_not_follow(client);
    if (refusal) {
        varlink_append_failure(&client->output, VARLINK_FAILED, refusal);
        return;
    }
    recorder_barrier(server->service.recorder); /* Earlier events are not this client's. */
    client->first_event = server->events.size / sizeof(struct event);
    client->losses_seen = losses_of(client);
    ACCOUNT_ADD(client->account, followers, 1);
    client->state = CLIENT_FOLLOWING;
    recorder_follow(server->service.recorder, true);
    client_send_events(client, json_array());
}

void client_stop_following(struct client *client)
{
    if (client->state != CLIENT_FOLLOWING)
        return;
    client->state = CLIENT_IDLE;
    ACCOUNT_ADD(client->account, followers, -1);
    recorder_follow(client->server->service.recorder, server_has_followers(client->server));
    if (!server_has_followers(client->server))
        server_flush_events(client->server);
}

bool server_has_followers(const struct server *server)
{
    return server->trusted_pool.share.followers || server->restricted_pool.share.followers;
}

static struct account *following_owner(const struct server *server, uint32_t thread)
{
    struct account *account = NULL;

    if (!server->restricted_pool.share.followers)
        return NULL;
    const struct profile *profile = recorder_profile(server->service.recorder);
    const struct process_row *process = profile_process(profile, profile_thread(profile, thread)->process);
    LIST_FOREACH (account, &server->restricted_accounts, link)
        if (account->share.followers && user_sees_process(process, account->uid))
            return account;
    return NULL;
}

static void push(struct server *server, const struct event *event)
{
    struct account *owner = following_owner(server, event->single.fault.thread);
    bool is_wanted = owner || server->trusted.share.followers;

    if (is_wanted && !server->events.size)
        server->first_event_ns = clock_ns(CLOCK_MONOTONIC);
    if (is_wanted && server->events.size < MAX_EVENTS * sizeof(*event) &&
        buffer_append(&server->events, event, sizeof(*event)) == 0)
        return;
    server->trusted.dropped_events++;
    if (owner)
        owner->dropped_events++;
    json_decref(event->fields);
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

bool events_are_due(const struct server *server)
{
    struct worker_counts names = files_worker_counts(recorder_files(server->service.recorder), NAME_WORKER);

    return server_has_followers(server) &&
           (names.answered == names.asked || !server->events.size ||
            clock_ns(CLOCK_MONOTONIC) - server->first_event_ns > NAME_PATIENCE_NS);
}

void server_flush_events(struct server *server)
{
    const struct event *events = (const struct event *)server->events.data;
    size_t count = server->events.size / sizeof(*events);
    struct client *client = NULL;

    LIST_FOREACH (client, &server->clients, link) {
        if (client->state != CLIENT_FOLLOWING)
            continue;
        uint64_t losses = losses_of(client);
        client->missed_events += losses - client->losses_seen;
        client->losses_seen = losses;
        client_deliver(client, events + client->first_event, count - client->first_event);
        client->first_event = 0;
    }
    for (size_t i = 0; i < count; i++)
        json_decref(events[i].fields);
    buffer_release(&server->events);
}
