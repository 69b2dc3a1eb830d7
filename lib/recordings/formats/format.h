/*
 * A format reader is the code for one kind of recording. To add one, write its file and list it in detect.c.
 * `read` returns 0, or a negative errno with a message in the reading's `error`.
 */
#pragma once

#include "recordings/formats/payload.h"
#include "recordings/input/lines.h"
#include "recordings/tally/tally.h"

/* One file or folder being read. Exactly one of `tally` and `sink` is set. */
struct reading {
    const char *name;
    const char *folder;    /* set in place of `stream` */
    int fd;                /* a regular file that holds just the bytes of `stream`, or -1 */
    struct stream *stream; /* decoded */
    struct lines lines;    /* over `stream` */
    const struct recording_options *options;
    struct tally *tally;
    struct event_sink *sink;
    struct error *error;
};

struct format_reader {
    struct tally_traits traits;
    /* Whether a line near the start of a text shows it to be in this format. It may change `line`. */
    bool (*claims_line)(char *line);
    int (*read)(struct reading *reading);
    bool has_events;
    bool self_contained; /* it names its own host and mappings, so two files never share a tally */
};

extern const struct format_reader ftrace_reader, systrace_reader, perf_script_reader, perf_data_reader,
    fault_csv_reader, pinatrace_reader, trace_dat_reader, ctf_reader;

/* NULL for an unknown name. */
const struct format_reader *format_by_name(const char *name);
/* Waits for no more of a pipe than it needs. A stream of nothing but blanks and comments gives ftrace. */
int format_detect(struct reading *reading, const struct format_reader **out);

static inline void reading_lost(struct reading *reading, uint64_t count)
{
    if (reading->tally)
        tally_lost(reading->tally, count);
    else
        reading->sink->lost += MIN(MAX(count, 1), INT64_MAX - reading->sink->lost);
}

static inline bool query_needs_times(const struct query *query)
{
    return query && (query_has(query, QUERY_SINCE) || query_has(query, QUERY_UNTIL) ||
                     query_groups_by(query, KEY_TIME));
}

/* The bit of x86's error code that tells the mode. */
#define X86_USER_FAULT 0x4

/* From x86's error code or arm64's ESR; 0 if it is neither. */
uint8_t fault_kind_of(uint64_t error_code, bool may_be_x86);
/* A fault tracepoint's hit, without its addresses and kind. */
struct fault fault_of_event(const struct event *event, enum known_event type);
/* Reads a fault tracepoint's text. False if it lacks a field. */
bool fault_from_payload(struct tally *tally, const char *payload, struct fault *fault);
/* Passes an event with a `payload` to the tally or the sink. */
int reading_take_text_event(struct reading *reading, struct event *event);

bool ftrace_parse_line(const char *line, struct event *event);
