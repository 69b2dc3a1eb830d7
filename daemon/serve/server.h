/* Serves Varlink to many clients without ever waiting for one. */
#pragma once

#include "options.h"
#include "record/recorder.h"
#include "wire/json.h"

struct server;
struct kvm;
struct history;
struct steering;

/* What the methods answer from. */
struct service {
    const struct options *options;
    struct capture *capture;
    struct helper *helper;
    struct recorder *recorder;
    struct steering *steering;
    struct kvm *kvm;
    struct history *history;
    int64_t started_ns;
    const char *metrics_address; /* NULL if there are none */
};

/* Returns 0 or a negative errno. `listen_fd` stays the caller's. */
int server_new(sd_event *event, int listen_fd, const struct service *service, struct server **out);
void server_free(struct server *server);
DEFINE_AUTO(struct server *, server_free)

/* The whole daemon's status, as root sees it. */
json_t *status_to_json(const struct service *service);

/* Starts the answers that were waiting for the recorder, and sends followers their events. */
void server_progress(struct server *server);

/* For Follow. Events refer to rows of the profile, so flush them before it is folded. */
bool server_has_followers(const struct server *server);
void server_push_fault(struct server *server, const struct single_fault *fault);
void server_push_hypercall(struct server *server, const struct hypercall_log_row *call, uint32_t cpu);
/* Takes `fields`; `name` must last. */
void server_push_event(struct server *server, const char *name, uint32_t thread, int64_t unix_ns,
                       uint32_t cpu, json_t *fields);
void server_flush_events(struct server *server);
