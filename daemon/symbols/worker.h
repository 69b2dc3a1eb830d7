/*
 * A symbol worker is a sandboxed process that reads watched processes' files. This is the daemon's end of
 * one: a queue of requests that never blocks, and a watchdog. Functions return 0 or a negative errno.
 */
#pragma once

#include "base/buffer.h"
#include "helper/helper.h"
#include "symbols/protocol.h"

#include <systemd/sd-event.h>

struct worker;

struct worker_answer {
    const struct worker_request *request;
    struct worker_reply reply; /* error is -EOWNERDEAD if this request crashed or hung the worker */
    const char *texts;
    const char *texts_end;
};

/* The answer's next text; NULL if it is not known or there is no more. */
const char *worker_answer_text(struct worker_answer *answer);

struct worker_listener {
    void (*answered)(void *context, struct worker_answer *answer);
    void (*batch_done)(void *context);
    void *context;
};

int worker_new(sd_event *event, struct helper *helper, uint32_t number, struct worker_listener listener,
               struct worker **out);
void worker_free(struct worker *worker);

/* Every accepted request gets its answer, later. -ENOBUFS if too many are waiting. */
int worker_ask(struct worker *worker, const struct worker_request *request);
/* The same, with bytes that follow the request. */
int worker_ask_with(struct worker *worker, const struct worker_request *request,
                    const struct buffer *attached);
/* Answers the waiting requests about `pin` with an error, so that a bad file stops a worker only once. */
void worker_give_up_on(struct worker *worker, uint32_t pin);
/* Sends the requests that could have waited. */
void worker_hurry(struct worker *worker);
/* Call once a second. */
void worker_watch(struct worker *worker);

struct worker_counts {
    uint64_t asked;
    uint64_t answered;
    uint64_t restarts;
    pid_t pid; /* 0 until it has started */
};

struct worker_counts worker_counts(const struct worker *worker);
