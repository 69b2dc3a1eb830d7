/*
 * A perf fault is one sample of a fault event while its lines are being read: the sample's own, then any
 * frames and their source lines. perf_fault_finish() counts it.
 */
#pragma once

#include "recordings/formats/perf_line.h"
#include "recordings/formats/perf_mappings.h"
#include "recordings/tally/tally.h"

/* Zeroed, with `tally` set, is ready for use. */
struct perf_fault {
    struct tally *tally;
    struct perf_mappings mappings;
    bool chains_have_addresses; /* one of them was too large for an offset */
    bool pending;
    struct fault fault;
    char comm[256];
    struct named_frame {
        struct site site;
        text_id function;
        text_id source;
        bool inlined;
    } instruction, frames[PROFILE_MAX_STACK_DEPTH]; /* the one on the sample's own line, and the chain */
    size_t count;
};

/* False if the tracepoint's text lacks a field. */
bool perf_fault_start_tracepoint(struct perf_fault *fault, const struct perf_sample *sample,
                                 enum known_event type);
void perf_fault_start_software(struct perf_fault *fault, const struct perf_sample *sample, const char *line,
                               uint8_t severity);
/* These do nothing between faults. This one is false if the chain is full. */
bool perf_fault_add_frame(struct perf_fault *fault, const struct perf_frame *frame);
/* Adds to the last frame. */
void perf_fault_add_source(struct perf_fault *fault, struct slice source, bool inlined);
void perf_fault_finish(struct perf_fault *fault);
