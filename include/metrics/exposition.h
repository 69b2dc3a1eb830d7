/* Writes Prometheus's text format, and leaves any failure in the buffer. */
#pragma once

#include "base/buffer.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* LABELS("cause", cause, "unit", unit); one whose value is NULL is left out. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `type` is "counter", "gauge" or "histogram". */
void expose_family(struct buffer *out, const char *name, const char *type, const char *help);
/* `labels` may be NULL, and their values must be valid UTF-8. */
void expose_count(struct buffer *out, const char *name, const char *const *labels, uint64_t value);
void expose_seconds(struct buffer *out, const char *name, const char *const *labels, uint64_t ns);
