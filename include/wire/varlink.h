/* Varlink messages: a JSON object and a NUL. Writers append to a buffer and leave any failure in it. */
#pragma once

#include "base/buffer.h"
#include "wire/json.h"

#define VARLINK_INTERFACE "io.faultd"
#define VARLINK_DEFAULT_SOCKET "/run/faultd/faultd.sock"

#define REPORTS_MAX 8 /* queries in one call of Reports */

#define VARLINK_NO_SUCH_PROCESS VARLINK_INTERFACE ".NoSuchProcess"
#define VARLINK_INVALID_QUERY VARLINK_INTERFACE ".InvalidQuery"
#define VARLINK_FAILED VARLINK_INTERFACE ".Failed"

struct varlink_call {
    json_t *message;
    const char *method;
    json_t *parameters; /* may be NULL */
    bool more;
    bool oneway;
};

/* Takes the first message out of `input`: 1 if there was one, 0 if it is not whole yet, or -EBADMSG. */
int varlink_take_message(struct buffer *input, json_t **out);
int varlink_take_call(struct buffer *input, struct varlink_call *out);
void varlink_call_release(struct varlink_call *call);

/* Each of these takes its JSON argument. */
void varlink_append_json(struct buffer *out, json_t *value);
void varlink_append_message(struct buffer *out, json_t *message);
void varlink_append_reply(struct buffer *out, json_t *parameters, bool continues);
void varlink_append_error(struct buffer *out, const char *name, json_t *parameters);
/* An error whose one parameter is "message". */
void varlink_append_failure(struct buffer *out, const char *name, const char *message);
