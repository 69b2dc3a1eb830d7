/* Shared by the server's parts: its state, and one client's. */
#pragma once

#include "child.h"
#include "serve/server.h"
#include "wire/request.h"
#include "wire/varlink.h"

#include <sys/queue.h>

enum client_state {
    CLIENT_IDLE,
    CLIENT_WAITING,   /* for the recorder to reach its barrier */
    CLIENT_QUEUED,    /* for its turn */
    CLIENT_ANSWERING, /* a child process is writing its answer */
    CLIENT_FOLLOWING,
};

/* What clients hold of the daemon. */
struct share {
    unsigned clients;
    unsigned followers;
    unsigned children;
    off_t unsent_bytes; /* of finished answers */
};

struct limits {
    struct share account, pool;
    size_t request_size;
    struct child_limits answer;
};

/* Trusted clients have one pool and all others another, so that no user can crowd root out. */
struct pool {
    const struct limits *limits;
    struct share share;
    int64_t busy_until_ns;
};

/* The clients of one restricted user, or all trusted ones. */
struct account {
    LIST_ENTRY(account) link;
    struct pool *pool;
    bool is_restricted;
    uint32_t uid;
    struct share share;
    int64_t served_ns;       /* when its last answer began */
    uint64_t dropped_events; /* that it may see, and that found no room */
    int64_t busy_until_ns;   /* its followers' CPU time, divided by its share, moves this on */
};

/* ACCOUNT_ADD(account, children, -1) keeps an account and its pool in step. */
#define ACCOUNT_ADD(account, field, amount) \
    ((account)->share.field += (amount), (account)->pool->share.field += (amount))

struct client {
    LIST_ENTRY(client) link;
    struct server *server;
    struct account *account;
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

    struct request request;
    uint32_t pid_namespace;
    struct barrier barrier;
    bool names_are_final;
    json_t *status; /* the whole daemon's, for a child to restrict */
    struct child *child;
    uint64_t missed_events;
    uint64_t losses_seen;
    size_t query_size;
    size_t first_event; /* those before it were waiting when it began to follow */
};

struct server {
    sd_event *event;
    sd_event_source *source;
    struct service service;
    LIST_HEAD(, client) clients;
    LIST_HEAD(, account) restricted_accounts;
    struct account trusted;
    struct pool trusted_pool, restricted_pool;
    gid_t trusted_group; /* -1 for none */
    uint32_t pid_namespace;
    int64_t fork_cpu_ns; /* what the latest fork for an answer took */
    struct buffer events;
    int64_t first_event_ns;
};

/* server.c */
void client_free(struct client *client);

/* peer.c */
gid_t find_trusted_group(void);
/* Returns 1 if the peer may see everything, and 0 if it is restricted to what `uid` owns. */
int peer_identify(int fd, gid_t trusted_group, uint32_t *uid);

/* accounts.c */
void accounts_init(struct server *server);
/* Counts the new client on `fd` in its account, dropping another if need be. NULL if it has no room. */
struct account *account_admit(struct server *server, int fd);
void account_leave(struct account *account);
/* Followers are served in the event loop, so restricted ones get only a share of its time. */
bool account_has_time(const struct account *account);
void account_charge(struct account *account, int64_t cpu_ns);
/* The queued client whose answer may begin now, if any. */
struct client *server_next_in_line(const struct server *server);

/* answer.c */
void client_try_answer(struct client *client);
void server_start_answers(struct server *server);
/* Stops the child, and forgets what is left of its answer. */
void client_cancel_answer(struct client *client);

/* own_status.c: cuts the daemon's status down to what a restricted user may know. Only for a forked copy. */
void status_restrict(json_t *status, const struct profile *profile, uint32_t uid);

/* follow.c */
void client_start_following(struct client *client);
void client_stop_following(struct client *client);
/* True once the waiting events are named, or have waited long enough. */
bool events_are_due(const struct server *server);
