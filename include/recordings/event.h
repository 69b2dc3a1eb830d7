/*
 * An event is one record of a trace, whichever format it came from. Its fields are decoded only on request,
 * since counting needs few of them. A sink is what takes the events of a recording, one by one.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "recordings/slice.h"

#define FIELDS_MAX 16384
#define FIELDS_MAX_NESTING 32
#define UNKNOWN_ID (-1)

struct task {
    int32_t tid;
    int32_t tgid;
    struct slice comm;
};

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
    bool untimed; /* the recording has no times, and `time_ns` is 0 */
    struct task task;
    int32_t cpu;
    struct slice name;
    const char *payload; /* as ftrace prints it */
    /* Leaves any failure in `out`. */
    void (*decode)(const struct event *event, struct fields *out);
    void *source; /* for `decode` */
};

enum known_event {
    EVENT_OTHER,
    EVENT_USER_FAULT,
    EVENT_KERNEL_FAULT,
    EVENT_HYPERCALL,
    EVENT_VCPU_ENTRY,
    EVENT_GUEST_FAULT,
    EVENT_HYPERV_HYPERCALL,
    EVENT_XEN_HYPERCALL,
};

/* Knows ftrace's names and LTTng's. */
enum known_event known_event_of(struct slice name);

/* Takes every event of a recording. */
struct event_sink {
    int (*event)(struct event_sink *sink, const struct event *event);
    uint64_t lost;
};
