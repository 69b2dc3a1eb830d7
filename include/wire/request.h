/* The daemon's decoder: from a client's bytes to a checked request. */
#pragma once

#include "wire/varlink.h"

enum question {
    QUESTION_STATUS,
    QUESTION_REPORT,
    QUESTION_REPORTS,
    QUESTION_EXPORT,
    QUESTION_FOLLOW,
};

/* Zeroed is empty. */
struct request {
    enum question question;
    struct query *queries[REPORTS_MAX]; /* exactly one, except for QUESTION_REPORTS */
    size_t query_count;
    uint32_t pid_namespace; /* 0 if none was named */
};

/*
 * Takes the first call out of `input`, which must hold a whole one. Returns 1 for a request, which the caller
 * releases. Returns 0 if the call is dealt with, any reply being in `output`, and -EBADMSG after replying
 * that it was no call.
 */
int request_take(struct buffer *input, struct buffer *output, struct request *out);
void request_release(struct request *request);
