/* The two kinds of line that `perf script` prints. */
#pragma once

#include "recordings/formats/payload.h"

struct perf_sample {
    struct event event; /* its name has no subsystem and no modifiers */
    struct slice modifiers;
    uint64_t period;
    bool is_tracepoint;
};

/* "COMM [PID/]TID [CPU] TIME: [PERIOD] EVENT: payload" */
bool perf_parse_sample(const char *line, struct perf_sample *sample);

struct perf_frame {
    uint64_t address;
    struct slice function; /* empty if unknown */
    struct slice object;   /* the same */
    bool inlined;
};

/* "HEX symbol+offset (object)" */
bool perf_parse_frame(const char *text, struct perf_frame *frame);
