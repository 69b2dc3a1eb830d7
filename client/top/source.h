/* Where top's answers come from: files, or a daemon that may go away and come back. */
#pragma once

#include "cli/call.h"
#include "wire/connection.h"

struct source {
    struct call *call;
    struct profile *profile; /* the files'; NULL for a daemon */
    struct connection *connection;
};

int source_open(struct source *source, struct call *call);
void source_release(struct source *source);

/* These set the call's error. After a failure, the next one connects afresh. */
int source_status(struct source *source, json_t **out);
int source_report(struct source *source, const struct query *query, json_t **out);
int source_view(struct source *source, const struct query *query,
                int (*view)(struct profile *, const struct query *, json_t **), json_t **out);
int source_save(struct source *source, const struct query *query, const char *path);
