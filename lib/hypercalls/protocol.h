/* What a hypercall means in each numbering. */
#pragma once

#include "hypercalls/calls.h"

#define GUEST_COMM_SIZE 16
#define UNKNOWN_ID (-1)

enum step_kind {
    STEP_ORDINARY,
    STEP_MALFORMED,
    STEP_ENTRY,
    STEP_EXIT,
    STEP_SWITCH,
};

struct task_ids {
    int64_t tid;
    int64_t pid;
};

struct step {
    enum step_kind kind;
    uint8_t space; /* enum fault_mode; 0 where only the address tells */
    bool depth_is_optional;
    uint32_t depth;
    uint64_t address;
    uint64_t guest_ns;
    struct task_ids previous, next;
    char next_comm[GUEST_COMM_SIZE];
};

/* The numbering that this hypercall alone suggests, or PROTOCOL_DETECT. */
enum guest_protocol protocol_suggested_by(const struct hypercall_log_row *record);
struct step protocol_decode(enum guest_protocol protocol, const struct hypercall_log_row *record);
