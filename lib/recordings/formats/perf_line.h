/*
 * The lines that `perf script` prints. `-F` chooses the columns and no line names them, so each is told by
 * its shape, its place in perf's fixed order and, where that is not enough, the width that perf pads it to.
 * The parsers return false for a line of another kind. Slices point into the line.
 */
#pragma once

#include "recordings/formats/payload.h"

/* "[COMM] [[PID/]TID] [[CPU]] [MISC] [DATE] [TIME:] [PERIOD] [EVENT:] payload" */
struct perf_sample {
    struct event event; /* its name has no subsystem and no modifiers, and is empty if the line has none */
    struct slice modifiers;
    uint64_t period; /* 1 if the line has none */
    bool has_period;
    bool is_tracepoint;
    uint8_t mode; /* from MISC, else 0 */
};

/* Any text at all could be a COMM, so this cannot fail. */
void perf_parse_sample(const char *line, struct perf_sample *sample);
/* Whether the line has a column that only a sample has: its time, or an event beside an ID. */
bool perf_sample_is_certain(const struct perf_sample *sample);
/* True for the software events that count faults, with the severity that they imply, or 0. */
bool perf_is_fault_event(struct slice name, uint8_t *severity);

/* "HEX [symbol[+offset]] [(object)]" */
struct perf_frame {
    uint64_t address;
    struct slice function; /* empty if unknown */
    struct slice object;   /* the same */
    bool inlined;
};

/* One line of a call chain. */
bool perf_parse_frame(const char *line, struct perf_frame *frame);
/* Whether the line is indented as perf indents a frame, and nothing else. */
bool perf_has_frame_indent(const char *line);
/* Whether `word` is an address in a column of its own. `previous_end` is where the word before it ends. */
bool perf_is_address_column(const char *previous_end, const char *word);

/* Finds the data address and the instruction in a software event's payload. Either may stay zeroed. */
void perf_parse_addresses(const char *line, const char *payload, struct perf_frame *data,
                          struct perf_frame *instruction);

/* The line that `+srcline` adds under an instruction. `source` is "file:line", or empty if unknown. */
bool perf_parse_source(const char *line, struct slice *source, bool *inlined);
/* A line of what follows the instruction: `+insn`, `+insnlen`, `+srccode` or registers. */
bool perf_is_trailer(const char *line);
