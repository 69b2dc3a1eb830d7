/* A payload is the text that ftrace prints after an event's name. These turn it into fields. */
#pragma once

#include "recordings/event.h"
#include "recordings/input/scan.h"

/* Decoders of `payload`: any event's, a system call's, and one that keeps it whole as "text". */
void payload_decode(const struct event *event, struct fields *out);
void payload_decode_arguments(const struct event *event, struct fields *out);
void payload_decode_result(const struct event *event, struct fields *out);
void payload_decode_text(const struct event *event, struct fields *out);

bool event_is_marker(struct slice name);
/* Chooses a marker's decoder, and gives it the name and payload of any event that it carries. */
void event_open_marker(struct event *event);
