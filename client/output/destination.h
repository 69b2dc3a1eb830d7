/*
 * A destination is where a call's answer goes: the file of -o, which appears whole or not at all, or else a
 * standard stream. Functions that return int give 0, or a negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"

struct destination {
    struct output_file *file;
    FILE *stream;
};

/* Whether `path`, which may be NULL, can be written: to find out before a command runs, and not after. */
int destination_check(struct call *call, const char *path);
/* Without -o, a verb that runs a command leaves standard output to it and writes to standard error. */
int destination_open(struct call *call, struct destination *out);
/* The terminal's columns, else $COLUMNS for a standard stream, else SIZE_MAX. */
size_t destination_width(const struct destination *destination);
/* Writes the text and empties it. Fails if the text could not be built or written. */
int destination_write(struct call *call, struct destination *destination, struct buffer *text);
/* Reports any write that failed. */
int destination_commit(struct call *call, struct destination *destination);
void destination_release(struct destination *destination);

#define AUTO_DESTINATION __attribute__((cleanup(destination_release)))
