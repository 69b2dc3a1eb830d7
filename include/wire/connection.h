/*
 * A connection is the client's end of the daemon's Varlink socket; docs/reference/socket.md has the methods.
 * Unless they say otherwise, functions return 0, or a negative errno with `error` set.
 */
#pragma once

#include "model/profile.h"
#include "wire/status.h"
#include "wire/varlink.h"

struct connection;

/* `option` if given, else $FAULTD_SOCKET, else the default. */
const char *connection_socket_path(const char *option);

int connection_open(const char *path, struct connection **out, struct error *error);
void connection_free(struct connection *connection);
DEFINE_AUTO(struct connection *, connection_free)

/* Stands in for poll() on the socket: returns 1 once it is readable, 0 after the timeout, or an error. */
struct waiter {
    int (*wait)(void *context, int fd, int timeout_ms);
    void *context;
};

void connection_set_waiter(struct connection *connection, struct waiter waiter);

/* Calls "io.faultd.METHOD", taking `parameters` (may be NULL) and adding the caller's PID namespace. */
int connection_send(struct connection *connection, const char *method, json_t *parameters, bool more,
                    struct error *error);
/* Waits for one reply. Returns 1 if more follow, 0 for the last, -EINTR if a signal handler ran. */
int connection_receive(struct connection *connection, json_t **reply, struct error *error);

/* Both steps, for a method with one reply. It goes on waiting after a signal. */
int connection_call(struct connection *connection, const char *method, json_t *parameters, json_t **reply,
                    struct error *error);

int connection_status(struct connection *connection, struct daemon_status *out, struct error *error);
/* As report_answer(). Returns -ESRCH if the query names a PID that neither exists nor was ever seen. */
int connection_report(struct connection *connection, const struct query *query, struct answer **out,
                      struct error *error);

struct report_batch {
    const struct query *queries[REPORTS_MAX];
    size_t count;
    struct answer *answers[REPORTS_MAX]; /* the caller frees them, also after a failure */
    int64_t cpu_ns;                      /* what they cost the daemon */
};

/* Several reports of one moment, for the price of one fork of the daemon. */
int connection_send_batch(struct connection *connection, const struct report_batch *batch,
                          struct error *error);
int connection_receive_batch(struct connection *connection, struct report_batch *batch, struct error *error);
/* Merges what passes the query's filters into `profile`. Returns -ESRCH as above. */
int connection_export(struct connection *connection, const struct query *query, struct profile *profile,
                      struct error *error);
