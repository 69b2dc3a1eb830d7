/*
 * Writes events as rows. JSON and CSV are spelt out here,
 * because a double cannot hold a time to the nanosecond, nor Jansson an unsigned 64-bit field. Every other
 * format goes through the shared renderer.
 */
#pragma once

#include "cli/call.h"
#include "recordings/columns.h"

struct event_layout {
    bool with_name;     /* a column "event" comes first */
    bool joined_fields; /* one column "fields" in place of a column each */
};

struct event_writer;

/* A table or CSV has the columns that `columns` knows by now. */
int event_writer_open(struct call *call, const struct columns *columns, struct event_layout layout,
                      struct event_writer **out);
int event_writer_row(struct event_writer *writer, const struct event *event, const struct cell *cells,
                     size_t count);
int event_writer_flush(struct event_writer *writer);
/* `tail` has the answer's totals, row_count and notes. */
int event_writer_finish(struct event_writer *writer, const struct answer *tail);
void event_writer_free(struct event_writer *writer);
DEFINE_AUTO(struct event_writer *, event_writer_free)
