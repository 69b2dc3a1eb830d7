/* Numbers, sizes and times as people type them. Each takes the whole text or returns a negative errno. */
#pragma once

#include <stdint.h>

int parse_unsigned(const char *text, uint64_t most, uint64_t *out);
/* "4096", "64K", "16MiB", "1.5 GB" */
int parse_size(const char *text, uint64_t *out);
/* "1.5" (seconds), "200ms", "10m", "2h", "7d"; exact to the nanosecond */
int parse_duration(const char *text, int64_t *out_ns);
/* "2026-12-25", "2026-12-25T03:12", "2026-12-25 03:12:05.5+01:00"; local time unless it has a zone */
int parse_iso_time(const char *text, int64_t *out_ns);
/* "03:12" or "03:12:45" in local time: the latest such moment up to `now_ns`. */
int parse_time_of_day(const char *text, int64_t now_ns, int64_t *out_ns);
