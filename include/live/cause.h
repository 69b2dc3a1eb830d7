/* Works out why a fault happened, from what was mapped and what the kernel did meanwhile. */
#pragma once

#include "model/rows.h"
#include "records.h"

#include <stdbool.h>

struct fault_setting {
    bool is_mapped;
    uint16_t mapping_flags; /* MAPPING_* */
    uint8_t error_code;
};

/* 0 if it is not known. */
enum fault_kind fault_kind_of(uint8_t error_code);
/* Fills in the cause, severity, wait, latency, time, bytes, FAULT_HUGE and FAULT_SKIPPED of a fault whose
 * mode is set. */
void fault_apply_end(struct fault_row *fault, struct fault_setting setting,
                     const struct fault_end_record *end);
