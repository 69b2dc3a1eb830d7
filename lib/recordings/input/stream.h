/*
 * A stream is a source of bytes: a file, a pipe, memory, or a layer that decodes another stream. Functions
 * return a negative errno on failure, which stream_explain() turns into a message.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define STREAM_CHUNK ((size_t)64 * 1024)

struct stream {
    /* Gives at least one byte, 0 at the end, or a negative errno: -EBADMSG for damaged data. */
    ssize_t (*produce)(struct stream *stream, char *into, size_t most);
    void (*release)(struct stream *stream);
    struct stream *below; /* what this layer decodes */
    struct buffer ahead;  /* peeked at, and not yet read */
};

/* Reads `fd`, which stays the caller's. Long reads show their progress on a terminal, under `name`. */
int stream_from_fd(int fd, const char *name, struct stream **out);
int stream_from_memory(const void *data, size_t size, struct stream **out);
void stream_free(struct stream *stream);
DEFINE_AUTO(struct stream *, stream_free)

ssize_t stream_read(struct stream *stream, char *into, size_t most);
/* Fills `ahead` to at least `size` bytes. Returns 1 if it did, 0 if the stream ended first. */
int stream_peek(struct stream *stream, size_t size);
/* Copies the rest to a nameless temporary file, and returns its fd. */
int stream_spool(struct stream *stream);

/* Stacks layers on `*stream` that undo gzip, xz, zstd and UTF-16. Returns -ELOOP if they nest too deeply. */
int stream_decode(struct stream **stream);

/* Sets the message for a failure of any function above, and returns `code`. */
int stream_explain(int code, const char *name, struct error *error);
