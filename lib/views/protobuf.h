/* The two kinds of protocol buffer field that a pprof file needs. */
#pragma once

#include "base/buffer.h"

static inline void protobuf_varint(struct buffer *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;

    do {
        bytes[size++] = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        value >>= 7;
    } while (value);
    buffer_append(out, bytes, size);
}

static inline void protobuf_number(struct buffer *out, unsigned field, uint64_t value)
{
    protobuf_varint(out, field << 3);
    protobuf_varint(out, value);
}

static inline void protobuf_bytes(struct buffer *out, unsigned field, const char *data, size_t size)
{
    protobuf_varint(out, field << 3 | 2);
    protobuf_varint(out, size);
    buffer_append(out, data ?: "", size);
}

/* Moves `message` into a field of `out`, and leaves it empty. */
static inline void protobuf_nest(struct buffer *out, unsigned field, struct buffer *message)
{
    protobuf_bytes(out, field, message->data, message->size);
    out->error = out->error ?: message->error;
    buffer_clear(message);
}
