#include "wire/connection.h"

#include "export_rows.h"
#include "wire/address.h"
#include "wire/replies.h"
#include "wire/varlink.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define READ_CHUNK (1 << 18)
#define ANSWER_TIMEOUT_SECONDS 60
#define HISTORY_TIMEOUT_SECONDS 600 /* a window may reach over the whole store */

struct connection {
    int fd;
    int timeout_ms;
    struct buffer input;
    struct waiter waiter;
};

const char *connection_socket_path(const char *option)
{
    const char *variable = getenv("FAULTD_SOCKET");

    return option ?: variable && *variable ? variable : VARLINK_DEFAULT_SOCKET;
}

static int connect_failed(const char *path, int code, struct error *error)
{
    if (code == -ENOENT)
        return error_set(error, code,
                         "no faultd is running at %s; start it with 'sudo faultd', or use 'faultctl run'",
                         path);
    if (code == -ECONNREFUSED)
        return error_set(error, code,
                         "%s is a stale socket: no faultd is listening; start it with 'sudo faultd'", path);
    if (code == -EACCES)
        return error_set(error, code,
                         "permission denied for the socket %s or its folder; run as root, with sudo", path);
    return error_set(error, code, "cannot connect to %s: %s; check --socket", path, strerror(-code));
}

int connection_open(const char *path, struct connection **out, struct error *error)
{
    struct sockaddr_un address;
    int r = socket_address_of(path, &address, error);

    if (r < 0)
        return r;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return connect_failed(path, -errno, error);
    struct connection *connection = calloc(1, sizeof(*connection));
    if (!connection)
        return error_set(error, -ENOMEM, "out of memory");
    connection->fd = take_fd(&fd);
    *out = connection;
    return 0;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    close(connection->fd);
    buffer_release(&connection->input);
    free(connection);
}

void connection_set_waiter(struct connection *connection, struct waiter waiter)
{
    connection->waiter = waiter;
}

static int wait_for_input(const struct connection *connection)
{
    if (connection->waiter.wait)
        return connection->waiter.wait(connection->waiter.context, connection->fd, connection->timeout_ms);

    int ready = poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, connection->timeout_ms);
    return ready < 0 ? -errno : ready;
}

static int hung_up(struct error *error)
{
    return error_set(error, -ECONNRESET, "faultd closed the connection; check that it is still running");
}

static bool has_window(const json_t *query)
{
    return json_object_get(query, "since") || json_object_get(query, "until");
}

static bool may_read_history(const json_t *parameters)
{
    const json_t *queries = json_object_get(parameters, "queries");

    for (size_t i = 0; i < json_array_size(queries); i++)
        if (has_window(json_array_get(queries, i)))
            return true;
    return has_window(json_object_get(parameters, "query"));
}

int connection_send(struct connection *connection, const char *method, json_t *parameters, bool more,
                    struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    uint32_t namespace = own_pid_namespace();
    int seconds = may_read_history(parameters) ? HISTORY_TIMEOUT_SECONDS : ANSWER_TIMEOUT_SECONDS;

    parameters = parameters ?: json_object();
    if (namespace)
        json_object_set_new(parameters, "pid_namespace", json_integer(namespace));
    varlink_append_message(&text, json_pack("{ss+ so sb}", "method", VARLINK_INTERFACE ".", method,
                                            "parameters", parameters, "more", more));
    if (text.error)
        return error_set(error, text.error, "out of memory");
    connection->timeout_ms = streq(method, "Follow") ? -1 : seconds * 1000;
    for (size_t sent = 0; sent < text.size;) {
        ssize_t size = send(connection->fd, text.data + sent, text.size - sent, MSG_NOSIGNAL);

        /* A daemon that turns us away says why and hangs up, so the reason is there to be received. */
        if (size < 0 && errno != EINTR)
            return errno == EPIPE ? 0 : hung_up(error);
        sent += MAX(size, 0);
    }
    return 0;
}

/* Returns once the input holds a whole message. */
static int fill_input(struct connection *connection, struct error *error)
{
    struct buffer *input = &connection->input;

    for (size_t seen = 0; input->size == seen || !memchr(input->data + seen, 0, input->size - seen);) {
        int ready = wait_for_input(connection);

        if (ready < 0)
            return error_set(error, ready, "interrupted");
        if (ready == 0)
            return error_set(error, -ETIMEDOUT, "faultd did not answer in %d s; check that it is not stopped",
                             connection->timeout_ms / 1000);
        seen = input->size;
        if (buffer_read(input, connection->fd, READ_CHUNK) <= 0)
            return hung_up(error);
    }
    return 0;
}

static int refusal(const char *name, json_t *parameters, struct error *error)
{
    const char *message = json_string_value(json_object_get(parameters, "message"));
    int code = -EIO;

    if (streq(name, VARLINK_NO_SUCH_PROCESS))
        code = -ESRCH;
    if (message)
        return error_set(error, code, "%s", message);
    return error_set(error, code, "faultd answered %s; it may be older than this faultctl", name);
}

int connection_receive(struct connection *connection, json_t **reply, struct error *error)
{
    AUTO(json_decref) json_t *message = NULL;
    int r = fill_input(connection, error);

    if (r < 0)
        return r;
    if (varlink_take_message(&connection->input, &message) <= 0)
        return error_set(error, -EBADMSG, "the answer is not Varlink; check that --socket names faultd's");
    json_t *parameters = json_object_get(message, "parameters");
    const char *failure = json_string_value(json_object_get(message, "error"));
    if (failure)
        return refusal(failure, parameters, error);
    *reply = json_is_object(parameters) ? json_incref(parameters) : json_object();
    return json_is_true(json_object_get(message, "continues"));
}

static int receive_despite_signals(struct connection *connection, json_t **reply, struct error *error)
{
    int r = -EINTR;

    while (r == -EINTR)
        r = connection_receive(connection, reply, error);
    return r;
}

static json_t *query_parameters(const struct query *query)
{
    return json_pack("{so}", "query", query_to_json(query));
}

int connection_call(struct connection *connection, const char *method, json_t *parameters, json_t **reply,
                    struct error *error)
{
    return connection_send(connection, method, parameters, false, error)
               ?: receive_despite_signals(connection, reply, error);
}

int connection_status(struct connection *connection, struct daemon_status *out, struct error *error)
{
    AUTO(json_decref) json_t *reply = NULL;
    int r = connection_call(connection, "Status", NULL, &reply, error);

    if (r >= 0)
        *out = status_from_json(reply);
    return r;
}

int connection_report(struct connection *connection, const struct query *query, struct answer **out,
                      struct error *error)
{
    AUTO(json_decref) json_t *reply = NULL;
    int r = connection_call(connection, "Report", query_parameters(query), &reply, error);

    if (r < 0)
        return r;
    r = answer_from_json(reply, out);
    return r < 0 ? error_set(error, r, "cannot take in faultd's report: %s", strerror(-r)) : 0;
}

int connection_send_batch(struct connection *connection, const struct report_batch *batch,
                          struct error *error)
{
    json_t *queries = json_array();

    for (size_t i = 0; i < batch->count; i++)
        json_array_append_new(queries, query_to_json(batch->queries[i]));
    return connection_send(connection, "Reports", json_pack("{so}", "queries", queries), false, error);
}

int connection_receive_batch(struct connection *connection, struct report_batch *batch, struct error *error)
{
    AUTO(json_decref) json_t *reply = NULL;
    int r = receive_despite_signals(connection, &reply, error);

    if (r < 0)
        return r;

    json_t *reports = json_object_get(reply, "reports");
    r = json_array_size(reports) == batch->count ? 0 : -EBADMSG;
    for (size_t i = 0; r >= 0 && i < batch->count; i++)
        r = answer_from_json(json_array_get(reports, i), &batch->answers[i]);
    batch->cpu_ns = json_integer_value(json_object_get(reply, "cpu_ns"));
    return r < 0 ? error_set(error, r, "cannot take in faultd's reports: %s", strerror(-r)) : 0;
}

int connection_export(struct connection *connection, const struct query *query, struct profile *profile,
                      struct error *error)
{
    AUTO(loader_free) struct loader *loader = NULL;

    if (loader_new(profile, &loader) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    int more = connection_send(connection, "Export", query_parameters(query), true, error) ?: 1;
    while (more > 0) {
        AUTO(json_decref) json_t *reply = NULL;
        int r = fill_input(connection, error);

        if (r == -EINTR)
            continue;
        if (r < 0)
            return r;
        r = export_load_rows(loader, connection->input.data);
        if (r > 0) {
            buffer_drop_front(&connection->input, strlen(connection->input.data) + 1);
        } else if (r == 0) {
            more = connection_receive(connection, &reply, error);
            r = more < 0 ? 0 : load_profile_reply(loader, reply);
        }
        if (r < 0)
            return error_set(error, r, "cannot take in faultd's profile: %s", strerror(-r));
    }
    return more;
}
