/* Where top's answers come from: files, or a daemon that may go away and come back. */
#pragma once

#include "cli/call.h"
#include "wire/connection.h"

struct source {
    struct call *call;
    struct profile *profile; /* the files'; NULL for a daemon */
    struct waiter waiter;
};

/* A report that was asked for. Each has a connection of its own, so the daemon works on several at once. */
struct question {
    struct query *query;
    struct connection *connection;
};

int source_open(struct source *source, struct call *call);
void source_release(struct source *source);
void question_release(struct question *question);

/* These set the call's error. */
int source_ask(struct source *source, struct question *question);
int source_answer(struct source *source, struct question *question, json_t **out);
int source_report(struct source *source, const struct query *query, json_t **out);
int source_status(struct source *source, json_t **out);
int source_view(struct source *source, const struct query *query,
                int (*view)(struct profile *, const struct query *, json_t **), json_t **out);
int source_save(struct source *source, const struct query *query, const char *path);
