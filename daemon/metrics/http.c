#include "metrics/http.h"

#include "base/clock.h"
#include "metrics/microhttpd.h"

#include <errno.h>
#include <poll.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define IDLE_SECONDS 120
#define REQUEST_MEMORY (16 << 10)
#define TIMER_ACCURACY_US 1000

enum request_state {
    REQUEST_READING,
    REQUEST_HANDLING,
    REQUEST_SUSPENDED,
    REQUEST_ANSWERED,
};

/* A connection, and its present request. */
struct http_request {
    LIST_ENTRY(http_request) link;
    struct http *http;
    struct MHD_Connection *connection;
    int fd;
    int64_t asked_ns;
    bool is_dropped;
    enum request_state state;
    enum http_status status;
    struct MHD_Response *response;
};

struct http {
    struct microhttpd mhd;
    struct MHD_Daemon *daemon;
    sd_event_source *ready, *timer;
    http_handler *handler;
    void *context;
    LIST_HEAD(, http_request) requests;
};

static void run_after(struct http *http, uint64_t microseconds)
{
    sd_event_source_set_time_relative(http->timer, microseconds);
    sd_event_source_set_enabled(http->timer, SD_EVENT_ONESHOT);
}

static void run(struct http *http)
{
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;

    http->mhd.run(http->daemon);
    if (http->mhd.get_timeout(http->daemon, &milliseconds) == MHD_YES)
        run_after(http, milliseconds * 1000);
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    run(context);
    return 0;
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due, void *context)
{
    run(context);
    return 0;
}

/* Silent and slow clients must not keep a scraper out: the one that asked longest ago makes way. */
static void keep_to_the_cap(struct http *http)
{
    struct http_request *request = NULL, *oldest = NULL;
    unsigned count = 0;

    LIST_FOREACH (request, &http->requests, link) {
        count += !request->is_dropped;
        if (!request->is_dropped && request->state != REQUEST_SUSPENDED &&
            (!oldest || request->asked_ns < oldest->asked_ns))
            oldest = request;
    }
    if (count > HTTP_MAX_CONNECTIONS && oldest) {
        oldest->is_dropped = true;
        shutdown(oldest->fd, SHUT_RDWR);
    }
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    struct http_request *request = *slot;

    if (code == MHD_CONNECTION_NOTIFY_STARTED && (request = malloc(sizeof(*request)))) {
        *request = (struct http_request){
            .http = http,
            .connection = connection,
            .fd = http->mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            .asked_ns = clock_ns(CLOCK_MONOTONIC),
        };
        LIST_INSERT_HEAD(&http->requests, request, link);
        keep_to_the_cap(http);
        *slot = request;
    } else if (request) {
        if (request->response)
            http->mhd.destroy_response(request->response);
        LIST_REMOVE(request, link);
        free(request);
    }
}

static enum MHD_Result send_response(struct http_request *request)
{
    const struct microhttpd *mhd = &request->http->mhd;
    struct MHD_Response *response = TAKE(request->response);

    request->state = REQUEST_READING;
    if (!response)
        return MHD_NO;
    if (request->status == HTTP_METHOD_NOT_ALLOWED)
        mhd->add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = mhd->queue_response(request->connection, request->status, response);
    mhd->destroy_response(response);
    return result;
}

/* Called for a request's headers, for each piece of its body, at its end, and after it is resumed. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, UNUSED const char *version, UNUSED const char *body,
                                  size_t *body_size, void **has_begun)
{
    struct http *http = context;
    struct http_request *request =
        http->mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (!request || *body_size)
        return MHD_NO;
    if (!streq(method, "GET") && !streq(method, "HEAD")) {
        http_reply_text(request, HTTP_METHOD_NOT_ALLOWED, "use GET\n");
    } else if (!*has_begun) { /* A reply this early would close the connection. */
        *has_begun = request;
        return MHD_YES;
    } else if (request->state == REQUEST_READING) {
        request->state = REQUEST_HANDLING;
        request->asked_ns = clock_ns(CLOCK_MONOTONIC);
        http->handler(http->context, request, path);
    }
    if (request->state == REQUEST_ANSWERED)
        return send_response(request);
    request->state = REQUEST_SUSPENDED;
    http->mhd.suspend_connection(connection);
    return MHD_YES;
}

static int start(struct http *http, sd_event *event, int *listen_fd, struct error *error)
{
    /* clang-format off */
    http->daemon = http->mhd.start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, *listen_fd,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_CONNECTION_LIMIT, 2U * HTTP_MAX_CONNECTIONS, /* with those that are being dropped */
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_MEMORY,
        MHD_OPTION_END);
    /* clang-format on */
    if (!http->daemon)
        return error_set(error, -EIO, "libmicrohttpd cannot serve --metrics-listen; check ulimit -n");
    take_fd(listen_fd);

    int fd = http->mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int r = sd_event_add_io(event, &http->ready, fd, EPOLLIN, on_ready, http);
    if (r >= 0)
        r = sd_event_add_time_relative(event, &http->timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY_US, on_timer,
                                       http);
    return r < 0 ? error_errno(error, r, "cannot add the HTTP server to the event loop: %m; check ulimit -n")
                 : 0;
}

int http_new(sd_event *event, int listen_fd, http_handler *handler, void *context, struct http **out,
             struct error *error)
{
    AUTO(http_free) struct http *http = calloc(1, sizeof(*http));
    AUTO_CLOSE int fd = listen_fd;

    if (!http)
        return error_set(error, -ENOMEM, "out of memory");
    http->handler = handler;
    http->context = context;
    int r = microhttpd_load(&http->mhd, error);
    if (r < 0)
        return r;
    r = start(http, event, &fd, error);
    if (r < 0)
        return r;
    *out = TAKE(http);
    return 0;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    sd_event_source_disable_unref(http->ready);
    sd_event_source_disable_unref(http->timer);
    if (http->daemon)
        http->mhd.stop_daemon(http->daemon);
    free(http);
}

const char *http_argument(const struct http_request *request, const char *name)
{
    return request->http->mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

unsigned http_argument_count(const struct http_request *request)
{
    return MAX(
        request->http->mhd.get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL), 0);
}

bool http_client_has_left(const struct http_request *request)
{
    return poll(&(struct pollfd){.fd = request->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

/* Without a response, the connection is closed. */
static void answer(struct http_request *request, enum http_status status, const char *type,
                   struct MHD_Response *response)
{
    struct http *http = request->http;

    if (response) {
        http->mhd.add_response_header(response, "Content-Type", type);
        http->mhd.add_response_header(response, "X-Content-Type-Options", "nosniff");
    }
    if (request->state == REQUEST_SUSPENDED) {
        http->mhd.resume_connection(request->connection);
        run_after(http, 0);
    }
    request->state = REQUEST_ANSWERED;
    request->status = status;
    request->response = response;
}

void http_reply(struct http_request *request, enum http_status status, const char *type, const char *body,
                size_t size)
{
    answer(request, status, type,
           request->http->mhd.create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY));
}

void http_reply_text(struct http_request *request, enum http_status status, const char *text)
{
    http_reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

void http_reply_file(struct http_request *request, int fd, uint64_t size)
{
    struct MHD_Response *response = request->http->mhd.create_response_from_fd64(size, fd);

    if (!response)
        close(fd);
    answer(request, HTTP_OK, "application/octet-stream", response);
}
