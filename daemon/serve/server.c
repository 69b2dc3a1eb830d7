#include "serve/client.h"

#include "base/clock.h"
#include "wire/address.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#define MAX_CLIENTS 512
#define MAX_REQUEST_SIZE (256 << 10)
#define MAX_OUTPUT_SIZE (4 << 20)
#define READ_CHUNK 16384
#define SEND_CHUNK (256 << 10)
#define CALLS_A_TURN 8
#define STALLED_READER_NS (60 * SECOND)

static void client_free(struct client *client)
{
    client_cancel_answer(client);
    client_stop_following(client);
    LIST_REMOVE(client, link);
    client->server->client_count--;
    sd_event_source_disable_unref(client->source);
    close(client->fd);
    close_at_exit(&client->answer_fd);
    buffer_release(&client->input);
    buffer_release(&client->output);
    query_free(client->query);
    free(client);
}

static bool has_output(const struct client *client)
{
    return client->output.size || client->answer_sent < client->answer_size;
}

static void send_output(struct client *client)
{
    ssize_t sent = 0;

    if (client->output.size) {
        sent = send(client->fd, client->output.data, client->output.size, MSG_NOSIGNAL);
        buffer_drop_front(&client->output, MAX(sent, 0));
    } else if (has_output(client)) {
        sent = sendfile(client->fd, client->answer_fd, &client->answer_sent, SEND_CHUNK);
        if (!has_output(client)) {
            close(take_fd(&client->answer_fd));
            client->answer_sent = client->answer_size = 0;
        }
    }
    if (sent > 0)
        client->active_ns = clock_ns(CLOCK_MONOTONIC);
    client->is_broken |= client->output.error || (sent < 0 && errno != EAGAIN);
}

static bool has_whole_call(const struct client *client)
{
    return client->input.size && memchr(client->input.data, '\0', client->input.size);
}

static bool is_ready_for_call(const struct client *client)
{
    return client->state == CLIENT_IDLE && !has_output(client) && !client->is_broken;
}

static void take_call(struct client *client)
{
    struct varlink_call call = {0};

    if (varlink_take_call(&client->input, &call) > 0) {
        client_take_call(client, &call);
    } else {
        varlink_append_failure(&client->output, VARLINK_FAILED, "the request is not a Varlink call");
        buffer_clear(&client->input);
        client->has_hung_up = true;
    }
    varlink_call_release(&call);
    client->active_ns = clock_ns(CLOCK_MONOTONIC);
}

/* Sends what it can, takes the next calls, and may free the client. */
static void client_advance(struct client *client)
{
    send_output(client);
    for (int i = 0; i < CALLS_A_TURN && is_ready_for_call(client) && has_whole_call(client); i++) {
        take_call(client);
        send_output(client);
    }

    bool ready = is_ready_for_call(client), has_call = has_whole_call(client);
    if (client->is_broken || (ready && client->has_hung_up && !has_call)) {
        client_free(client);
        return;
    }
    /* A client with more calls waiting gets its next turn as soon as its socket is writable. */
    sd_event_source_set_io_events(client->source, (has_output(client) || (ready && has_call) ? EPOLLOUT : 0) |
                                                      (ready && !has_call ? EPOLLIN : 0));
}

static int on_client(UNUSED sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct client *client = context;

    if (events & EPOLLIN) {
        ssize_t size = buffer_read(&client->input, fd, READ_CHUNK);

        client->has_hung_up |= size == 0;
        client->is_broken |= size < 0 && size != -EAGAIN;
    }
    client->is_broken |= events & (EPOLLHUP | EPOLLERR);
    client_advance(client);
    return 0;
}

static void turn_away(int fd, const char *name, const char *message)
{
    AUTO_BUFFER struct buffer reply = {0};

    varlink_append_failure(&reply, name, message);
    send(fd, reply.data, reply.size, MSG_NOSIGNAL);
}

/* Silent clients must not keep out those with a question. */
static bool drop_idlest_client(struct server *server)
{
    struct client *client = NULL, *idlest = NULL;

    LIST_FOREACH (client, &server->clients, link)
        if (client->state == CLIENT_IDLE && (!idlest || client->active_ns < idlest->active_ns))
            idlest = client;
    if (!idlest)
        return false;
    client_free(idlest);
    return true;
}

static bool is_allowed(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static int on_connection(UNUSED sd_event_source *source, int listen_fd, UNUSED uint32_t events, void *context)
{
    struct server *server = context;
    AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    AUTO_FREE struct client *client = fd < 0 ? NULL : malloc(sizeof(*client));

    if (!client)
        return 0;
    if (!is_allowed(fd)) {
        turn_away(fd, VARLINK_PERMISSION_DENIED, "faultd answers only root and its own user; use sudo");
        return 0;
    }
    if (server->client_count == MAX_CLIENTS && !drop_idlest_client(server)) {
        turn_away(fd, VARLINK_FAILED, "faultd has too many clients; try again");
        return 0;
    }
    *client = (struct client){
        .server = server,
        .fd = fd,
        .active_ns = clock_ns(CLOCK_MONOTONIC),
        .input.limit = MAX_REQUEST_SIZE,
        .output.limit = MAX_OUTPUT_SIZE,
        .answer_fd = -1,
    };
    if (sd_event_add_io(server->event, &client->source, fd, EPOLLIN, on_client, client) < 0)
        return 0;
    take_fd(&fd);
    server->client_count++;
    LIST_INSERT_HEAD(&server->clients, client, link);
    client = NULL;
    return 0;
}

int server_new(sd_event *event, int listen_fd, const struct service *service, struct server **out)
{
    AUTO(server_free) struct server *server = calloc(1, sizeof(*server));

    if (!server)
        return -ENOMEM;
    server->event = event;
    server->service = *service;
    server->pid_namespace = own_pid_namespace();
    int r = sd_event_add_io(event, &server->source, listen_fd, EPOLLIN, on_connection, server);
    if (r < 0)
        return r;
    *out = TAKE(server);
    return 0;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        client_free(client);
    }
    sd_event_source_disable_unref(server->source);
    buffer_release(&server->events);
    free(server);
}

void server_progress(struct server *server)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (events_are_due(server))
        server_flush_events(server);
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        client->is_broken |= client->answer_size && now - client->active_ns > STALLED_READER_NS;
        if (client->state == CLIENT_WAITING)
            client_try_answer(client);
        if (client->is_broken || has_output(client))
            client_advance(client);
    }
}
