#include "wire/varlink.h"

#include "base/text.h"

#include <errno.h>

int varlink_take_message(struct buffer *input, json_t **out)
{
    size_t length = input->size ? strlen(input->data) : 0;

    if (length == input->size)
        return 0;
    AUTO(json_decref) json_t *message = json_loadb(input->data, length, 0, NULL);
    buffer_drop_front(input, length + 1);
    if (!json_is_object(message))
        return -EBADMSG;
    *out = TAKE(message);
    return 1;
}

int varlink_take_call(struct buffer *input, struct varlink_call *out)
{
    AUTO(json_decref) json_t *message = NULL;
    int r = varlink_take_message(input, &message);

    if (r <= 0)
        return r;
    const char *method = json_string_value(json_object_get(message, "method"));
    json_t *parameters = json_object_get(message, "parameters");
    if (!method || (parameters && !json_is_object(parameters) && !json_is_null(parameters)))
        return -EBADMSG;
    *out = (struct varlink_call){
        .method = method,
        .parameters = parameters,
        .more = json_is_true(json_object_get(message, "more")),
        .oneway = json_is_true(json_object_get(message, "oneway")),
    };
    out->message = TAKE(message);
    return 1;
}

void varlink_call_release(struct varlink_call *call)
{
    json_decref(call->message);
    *call = (struct varlink_call){0};
}

static int append_chunk(const char *text, size_t size, void *out)
{
    return buffer_append(out, text, size) < 0 ? -1 : 0;
}

void varlink_append_json(struct buffer *out, json_t *value)
{
    if (json_dump_callback(value, append_chunk, out, JSON_DUMP_FLAGS) < 0 && !out->error)
        out->error = -ENOMEM;
    json_decref(value);
}

void varlink_append_message(struct buffer *out, json_t *message)
{
    varlink_append_json(out, message);
    buffer_append(out, "", 1);
}

void varlink_append_reply(struct buffer *out, json_t *parameters, bool continues)
{
    varlink_append_message(
        out, json_pack("{so so*}", "parameters", parameters, "continues", continues ? json_true() : NULL));
}

void varlink_append_error(struct buffer *out, const char *name, json_t *parameters)
{
    varlink_append_message(out, json_pack("{ss so}", "error", name, "parameters", parameters));
}

void varlink_append_failure(struct buffer *out, const char *name, const char *message)
{
    AUTO_BUFFER struct buffer valid = {0};

    text_append_valid(&valid, message, strlen(message));
    varlink_append_error(out, name, json_pack("{ss}", "message", valid.data ?: ""));
}
