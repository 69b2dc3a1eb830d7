/* A small HTTP server. It serves GET and HEAD from the event loop, without ever waiting for a client. */
#pragma once

#include "base/error.h"

#include <systemd/sd-event.h>

#define HTTP_MAX_CONNECTIONS 32

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_FAILED = 500,
    HTTP_UNAVAILABLE = 503,
};

struct http;
struct http_request;

/* Each request needs one reply, now or later, and lasts until it has it. */
typedef void http_handler(void *context, struct http_request *request, const char *path);

/* Takes `listen_fd`. Returns 0 or a negative errno. */
int http_new(sd_event *event, int listen_fd, http_handler *handler, void *context, struct http **out,
             struct error *error);
/* Every request must have had its reply. */
void http_free(struct http *http);
DEFINE_AUTO(struct http *, http_free)

/* The value of `name` in the URL's query, or NULL. */
const char *http_argument(const struct http_request *request, const char *name);
unsigned http_argument_count(const struct http_request *request);
bool http_client_has_left(const struct http_request *request);

void http_reply(struct http_request *request, enum http_status status, const char *type, const char *body,
                size_t size);
void http_reply_text(struct http_request *request, enum http_status status, const char *text);
/* Takes `fd`. */
void http_reply_file(struct http_request *request, int fd, uint64_t size);
