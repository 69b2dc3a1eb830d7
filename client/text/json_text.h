/* JSON as faultctl writes it: compact and all ASCII, so that it is harmless in a terminal. */
#pragma once

#include "base/buffer.h"
#include "wire/json.h"

#include <errno.h>

static inline int json_text_collect(const char *text, size_t size, void *out)
{
    return buffer_append(out, text, size) < 0 ? -1 : 0;
}

static inline void json_text_append(struct buffer *out, const json_t *value)
{
    if (json_dump_callback(value, json_text_collect, out, JSON_DUMP_FLAGS | JSON_ENSURE_ASCII) < 0 &&
        !out->error)
        out->error = -EINVAL;
}

/* Takes over the reference, which may be NULL for lack of memory. */
static inline void json_text_append_new(struct buffer *out, json_t *value)
{
    out->error = out->error ?: value ? 0 : -ENOMEM;
    json_text_append(out, value);
    json_decref(value);
}
