/* One traced event, whichever format it came from, and its typed fields. */
#pragma once

#include "recordings/tally/tally.h"

#define FIELDS_MAX 16384

enum field_type {
    FIELD_TEXT,
    FIELD_NUMBER, /* its text is a JSON number */
    FIELD_NULL,
};

/* The name and the value are offsets of strings in `text`. */
struct field {
    uint32_t name;
    uint32_t value;
    int32_t index; /* in the array of that name; -1 for a plain field, -2 for an array without elements */
    enum field_type type;
};

#define FIELD_PLAIN (-1)
#define FIELD_EMPTY_ARRAY (-2)

/* Zeroed is empty. A failure is remembered in `error`: -E2BIG past FIELDS_MAX. */
struct fields {
    struct buffer list;
    struct buffer text;
    int error;
};

void fields_add(struct fields *fields, struct slice name, int32_t index, enum field_type type,
                struct slice value);
void fields_add_number(struct fields *fields, struct slice name, int32_t index, enum field_type type,
                       const char *format, ...) PRINTF_LIKE(5);
void fields_clear(struct fields *fields);
void fields_release(struct fields *fields);

static inline size_t fields_count(const struct fields *fields)
{
    return fields->list.size / sizeof(struct field);
}

static inline const struct field *fields_at(const struct fields *fields, size_t index)
{
    return (const struct field *)fields->list.data + index;
}

struct event {
    int64_t time_ns;
    struct task task;
    int32_t cpu;
    struct slice name;
    const char *payload; /* as ftrace prints it */
    /* Leaves any failure in `out`. */
    void (*decode)(const struct event *event, struct fields *out);
    void *source; /* for `decode` */
};

/* Decoders of `payload`: any event's, a system call's, and one that keeps it whole as "text". */
void payload_decode(const struct event *event, struct fields *out);
void payload_decode_arguments(const struct event *event, struct fields *out);
void payload_decode_result(const struct event *event, struct fields *out);
void payload_decode_text(const struct event *event, struct fields *out);

bool event_is_marker(struct slice name);
/* Chooses a marker's decoder, and gives it the name and payload of any event that it carries. */
void event_open_marker(struct event *event);

/* Takes every event of a recording. */
struct event_sink {
    int (*event)(struct event_sink *sink, const struct event *event);
    uint64_t lost;
};
