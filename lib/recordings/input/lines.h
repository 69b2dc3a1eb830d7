/*
 * A line reader splits a stream into lines, however they end, and counts those that could not be read.
 * Functions return a negative errno on failure, with a message in `error` that names the file and the line.
 */
#pragma once

#include "recordings/input/stream.h"

#define LINE_MAX_BYTES ((size_t)1 << 20)

struct lines {
    struct stream *stream;
    const char *name;
    const char *unit; /* what `number` counts, for messages; NULL for lines */
    bool strict;
    bool quiet;            /* another pass gives the warnings */
    bool split_long_lines; /* in pieces, in place of a failure */
    struct error *error;

    char *text; /* the current line, without trailing blanks, until the next is read */
    size_t size;
    uint64_t number;

    struct buffer buffer;
    size_t next;
    char terminator;
    bool ended;
    uint64_t unreadable;
    uint64_t first_unreadable;
    char first_reason[160];
};

/* Returns 1 for a line, 0 at the end. */
int lines_next(struct lines *lines);
/* Counts the current line as unreadable. Fails if `strict`. */
int lines_reject(struct lines *lines, const char *format, ...) PRINTF_LIKE(2);
/* Sets an error that names the current line. */
int lines_fail(struct lines *lines, const char *format, ...) PRINTF_LIKE(2);
/* Tells standard error about unreadable lines, if there were any. */
void lines_warn(const struct lines *lines);
void lines_release(struct lines *lines);

/* Calls `read_line` for each line of a file that goes with a recording, such as its maps. */
int lines_read_file(const char *path, bool strict, int (*read_line)(void *context, struct lines *lines),
                    void *context, struct error *error);
