#include "live/cause.h"
#include "live/page.h"
#include "unit.h"

#define SHARED_MEMORY (MAPPING_FILE | MAPPING_MEMORY_FILE | MAPPING_SHARED)

static struct fault_row minor_read(uint16_t mapping_flags, uint16_t evidence, uint32_t pages,
                                   uint64_t duration)
{
    struct fault_end_record end = {
        {RECORD_FAULT_END, OUTCOME_MINOR, evidence, 0, 0}, duration, .pages = pages};
    struct fault_row fault = {.mode = MODE_USER};

    fault_apply_end(&fault, (struct fault_setting){true, mapping_flags, 0}, &end);
    return fault;
}

TEST(shared_memory_is_cached_new_or_from_swap)
{
    ck_assert_int_eq(minor_read(SHARED_MEMORY, 0, 0, 1).cause, CAUSE_FILE_CACHED);
    ck_assert_int_eq(minor_read(SHARED_MEMORY, 0, 1, 1).cause, CAUSE_ZERO_FILL);
    ck_assert_int_eq(minor_read(SHARED_MEMORY, EVIDENCE_SWAP_ENTRY, 0, 1).cause, CAUSE_SWAP_IN);
}

TEST(a_page_that_was_moving_has_no_cause_and_no_bytes)
{
    struct fault_row fault = minor_read(0, EVIDENCE_UNCERTAIN, 512, 1);

    ck_assert_int_eq(fault.cause, CAUSE_UNKNOWN);
    ck_assert_uint_eq(fault.bytes, 0);
}

TEST(an_untimed_fault_keeps_its_cause_and_says_that_it_lacks_a_duration)
{
    struct fault_row fault = minor_read(SHARED_MEMORY, EVIDENCE_UNTIMED, 1, 0);

    ck_assert_int_eq(fault.cause, CAUSE_ZERO_FILL);
    ck_assert_int_eq(fault.latency, 0);
    ck_assert(fault.flags & FAULT_SKIPPED);
    ck_assert(!(minor_read(SHARED_MEMORY, 0, 1, 1).flags & FAULT_SKIPPED));
}

TEST(a_cause_that_was_looked_for_too_late_is_left_to_other_samples)
{
    ck_assert_int_eq(minor_read(0, EVIDENCE_UNTIMED | EVIDENCE_TOO_LATE, 0, 0).cause, 0);
    ck_assert_int_eq(minor_read(0, EVIDENCE_TOO_LATE, 0, 1).cause, CAUSE_UNKNOWN);
}

TEST(a_major_fault_on_shared_memory_is_a_swap_in_even_without_a_look_before)
{
    struct fault_end_record end = {{RECORD_FAULT_END, OUTCOME_MAJOR, EVIDENCE_TOO_LATE, 0, 0}, .duration = 1};
    struct fault_row fault = {.mode = MODE_USER};

    fault_apply_end(&fault, (struct fault_setting){true, SHARED_MEMORY, 0}, &end);
    ck_assert_int_eq(fault.cause, CAUSE_SWAP_IN);
    ck_assert_uint_eq(fault.bytes, page_size());
}
