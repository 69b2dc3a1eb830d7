#include "serve/client.h"

#include "base/clock.h"
#include "log.h"
#include "symbols/held_names.h"
#include "wire/address.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#define MAX_OUTPUT_SIZE (4 << 20)
#define READ_CHUNK 16384
#define SEND_CHUNK (256 << 10)
#define CALLS_A_TURN 8
#define STALLED_READER_NS (60 * SECOND)

void client_free(struct client *client)
{
    client_cancel_answer(client);
    client_stop_following(client);
    LIST_REMOVE(client, link);
    account_leave(client->account);
    sd_event_source_disable_unref(client->source);
    close(client->fd);
    buffer_release(&client->input);
    buffer_release(&client->output);
    request_release(&client->request);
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
        if (!has_output(client))
            client_cancel_answer(client);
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

static void ask(struct client *client, const struct request *request)
{
    request_release(&client->request);
    client->request = *request;
    client->pid_namespace = request->pid_namespace ?: client->server->pid_namespace;
    if (client->request.question == QUESTION_FOLLOW) {
        client_start_following(client);
        return;
    }
    client->barrier = recorder_barrier(client->server->service.recorder);
    client->state = CLIENT_WAITING;
    client_try_answer(client);
    server_start_answers(client->server);
}

static void take_call(struct client *client)
{
    struct request request;
    int r = request_take(&client->input, &client->output, &request);

    if (r > 0)
        ask(client, &request);
    if (r < 0) {
        buffer_clear(&client->input);
        client->has_hung_up = true;
    }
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

static void turn_away(int fd, const char *message)
{
    AUTO_BUFFER struct buffer reply = {0};

    varlink_append_failure(&reply, VARLINK_FAILED, message);
    send(fd, reply.data, reply.size, MSG_NOSIGNAL);
}

static void receive_input(struct client *client)
{
    size_t room = client->account->pool->limits->request_size - client->input.size;
    ssize_t size = room ? buffer_read(&client->input, client->fd, MIN(room, READ_CHUNK)) : -EMSGSIZE;

    if (!room)
        turn_away(client->fd, "the request is too large; give fewer or shorter filters");
    client->has_hung_up |= size == 0;
    client->is_broken |= size < 0 && size != -EAGAIN;
}

static int on_client(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *context)
{
    struct client *client = context;

    if (events & EPOLLIN && !has_whole_call(client))
        receive_input(client);
    client->is_broken |= events & (EPOLLHUP | EPOLLERR);
    client_advance(client);
    return 0;
}

static int on_connection(sd_event_source *source, int listen_fd, UNUSED uint32_t events, void *context)
{
    struct server *server = context;
    AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 && errno != EAGAIN) {
        log_errno(LOG_WARNING, -errno, "cannot accept a client: %m; check ulimit -n");
        sd_event_source_set_enabled(source, SD_EVENT_OFF); /* The next server_progress() tries again. */
    }
    AUTO_FREE struct client *client = fd < 0 ? NULL : malloc(sizeof(*client));
    if (!client)
        return 0;
    *client = (struct client){
        .server = server,
        .account = account_admit(server, fd),
        .fd = fd,
        .active_ns = clock_ns(CLOCK_MONOTONIC),
        .output.limit = MAX_OUTPUT_SIZE,
        .answer_fd = -1,
    };
    if (!client->account) {
        log_message(LOG_DEBUG, "turned a client away: its user, or all users, have too many connections");
        turn_away(fd, "faultd has too many clients; try again");
        return 0;
    }
    if (sd_event_add_io(server->event, &client->source, fd, EPOLLIN, on_client, client) < 0) {
        account_leave(client->account);
        return 0;
    }
    take_fd(&fd);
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
    accounts_init(server);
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
    struct client *client = NULL;

    sd_event_source_set_enabled(server->source, SD_EVENT_ON);
    if (server_has_followers(server))
        files_hurry_names(recorder_files(server->service.recorder));
    if (events_are_due(server))
        server_flush_events(server);
    LIST_FOREACH (client, &server->clients, link)
        if (client->state == CLIENT_WAITING)
            client_try_answer(client);
    server_start_answers(server);
    client = LIST_FIRST(&server->clients);
    for (struct client *next; client; client = next) {
        next = LIST_NEXT(client, link);
        client->is_broken |= client->answer_size && now - client->active_ns > STALLED_READER_NS;
        if (client->is_broken || has_output(client))
            client_advance(client);
    }
}
