#include "live/cause.h"
#include "unit.h"

#define SHARED_MEMORY (MAPPING_FILE | MAPPING_MEMORY_FILE | MAPPING_SHARED)

static enum fault_cause cause_of_minor_read(uint16_t mapping_flags, uint16_t evidence, uint32_t pages)
{
    struct fault_end_record end = {{RECORD_FAULT_END, OUTCOME_MINOR, evidence, 0, 0}, .pages = pages};
    struct fault_row fault = {.mode = MODE_USER};

    fault_apply_end(&fault, (struct fault_setting){true, mapping_flags, 0}, &end);
    return fault.cause;
}

TEST(shared_memory_is_cached_only_if_swap_is_ruled_out)
{
    ck_assert_int_eq(cause_of_minor_read(SHARED_MEMORY, 0, 0), CAUSE_FILE_CACHED);
    ck_assert_int_eq(cause_of_minor_read(SHARED_MEMORY, EVIDENCE_SWAP_ENTRY, 0), CAUSE_SWAP_IN);
    ck_assert_int_eq(cause_of_minor_read(SHARED_MEMORY, EVIDENCE_MAY_BE_IN_SWAP, 0), CAUSE_UNKNOWN);
}

TEST(doubt_about_swap_touches_no_other_cause)
{
    ck_assert_int_eq(cause_of_minor_read(SHARED_MEMORY, EVIDENCE_MAY_BE_IN_SWAP, 1), CAUSE_ZERO_FILL);
    ck_assert_int_eq(cause_of_minor_read(MAPPING_FILE, EVIDENCE_MAY_BE_IN_SWAP, 0), CAUSE_FILE_CACHED);
    ck_assert_int_eq(cause_of_minor_read(0, EVIDENCE_MAY_BE_IN_SWAP, 0), CAUSE_ZERO_FILL);
}
