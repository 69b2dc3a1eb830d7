/* Shared by the server's parts: its state, and one client's. */
#pragma once

#include "serve/server.h"
#include "wire/varlink.h"

#include <sys/queue.h>

enum client_state {
    CLIENT_IDLE,
    CLIENT_WAITING,   /* for the recorder to reach its barrier, or for its turn */
    CLIENT_ANSWERING, /* a child process is writing its answer */
    CLIENT_FOLLOWING,
};

enum question {
    QUESTION_STATUS,
    QUESTION_REPORT,
    QUESTION_EXPORT,
};

struct client {
    LIST_ENTRY(client) link;
    struct server *server;
    int fd;
    sd_event_source *source;
    enum client_state state;
    bool has_hung_up; /* it sends no more, but may still read */
    bool is_broken;
    int64_t active_ns;
    struct buffer input;
    struct buffer output;
    int answer_fd; /* sent after `output`; -1 for none */
    off_t answer_sent, answer_size;

    enum question question;
    struct query *query;
    uint32_t pid_namespace;
    struct barrier barrier;
    sd_event_source *child;
    uint64_t missed_events;
};

struct server {
    sd_event *event;
    sd_event_source *source;
    struct service service;
    LIST_HEAD(, client) clients;
    unsigned client_count;
    unsigned children;
    unsigned followers;
    uint32_t pid_namespace;
    struct buffer events;
    uint64_t dropped_events;
    uint64_t lost_at_last_flush;
    int64_t first_event_ns;
};

/* methods.c */
void client_take_call(struct client *client, const struct varlink_call *call);

/* answer.c */
void client_try_answer(struct client *client);
void client_cancel_answer(struct client *client);

/* status.c */
json_t *status_to_json(const struct service *service);

/* follow.c */
void client_start_following(struct client *client);
void client_stop_following(struct client *client);
/* True once the waiting events are named, or have waited long enough. */
bool events_are_due(const struct server *server);
