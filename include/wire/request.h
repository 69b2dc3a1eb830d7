/* The daemon's decoder: from a client's bytes to a checked question. */
#pragma once

#include "base/buffer.h"
#include "query/query.h"

enum question {
    QUESTION_STATUS,
    QUESTION_REPORT,
    QUESTION_EXPORT,
    QUESTION_FOLLOW,
};

struct request {
    enum question question;
    struct query *query;    /* the caller frees it */
    uint32_t pid_namespace; /* 0 if none was named */
};

/*
 * Takes the first call out of `input`, which must hold a whole one. Returns 1 for a question. Returns 0 if
 * the call is dealt with, any reply being in `output`, and -EBADMSG after replying that it was no call.
 */
int request_take(struct buffer *input, struct buffer *output, struct request *out);
