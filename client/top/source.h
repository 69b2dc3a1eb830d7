/*
 * Where top's answers come from: files, or a daemon that may go away and come back. Functions return 0, or a
 * negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"
#include "wire/connection.h"

struct source {
    struct call *call;
    struct profile *profile; /* the files'; NULL for a daemon */
    struct waiter waiter;
    bool is_urgent;        /* the user is waiting for the answers */
    int64_t daemon_cpu_ns; /* what our questions have cost the daemon, since the caller last cleared it */
};

/* A report to ask for, and then its answer. One without a query is not asked. */
struct question {
    struct query *query;
    struct answer *answer;
};

typedef int view_function(struct profile *profile, const struct query *query, struct answer **out);

int source_open(struct source *source, struct call *call);
void source_release(struct source *source);
void question_release(struct question *question);

/*
 * Answers them all. The daemon forks once for all of them, which is cheapest. If they are urgent, it forks
 * for each, and works on them side by side.
 */
int source_ask(struct source *source, struct question *questions, size_t count);
/* Leaves `out` alone for files. */
int source_status(struct source *source, struct daemon_status *out);
int source_view(struct source *source, const struct query *query, view_function *view, struct answer **out);
int source_save(struct source *source, const struct query *query, const char *path);
