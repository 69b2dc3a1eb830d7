#include "live/row_shares.h"

#include "base/clock.h"
#include "base/macros.h"
#include "records.h"

/* For a budget of 1%. A row takes a few microseconds in all to index, save, compact and fold. */
#define ROWS_AT_ONCE 40000
#define ROWS_A_SECOND 200
#define FULL_SHARE_NS (ROWS_AT_ONCE / ROWS_A_SECOND * SECOND)
/* Each time that the host is this much further past its share, a row costs a program once more. */
#define CROWDING_STEP_NS (5 * SECOND)

void row_shares_set_budget(struct row_shares *shares, double percent)
{
    shares->ns_a_row = percent > 0 ? (int64_t)((double)SECOND / ROWS_A_SECOND / MAX(percent, 0.1)) : 0;
}

static size_t slot_of(uint64_t program)
{
    return program * GOLDEN_RATIO >> (64 - ROW_SHARE_BITS);
}

bool row_shares_have_room(const struct row_shares *shares, uint64_t program, int64_t now_ns)
{
    return !shares->ns_a_row || shares->program_marks_ns[slot_of(program)] - now_ns <= FULL_SHARE_NS;
}

bool row_shares_take(struct row_shares *shares, uint64_t program, size_t rows, int64_t now_ns)
{
    int64_t *mark_ns = &shares->program_marks_ns[slot_of(program)];
    int64_t price_ns = (int64_t)rows * shares->ns_a_row;
    int64_t crowding = 1 + MAX(shares->host_mark_ns - now_ns - FULL_SHARE_NS, 0) / CROWDING_STEP_NS;

    if (!row_shares_have_room(shares, program, now_ns))
        return false;
    shares->host_mark_ns = MAX(shares->host_mark_ns, now_ns) + price_ns;
    /* One run shuts its program out for a few minutes at most. */
    *mark_ns = MIN(MAX(*mark_ns, now_ns) + price_ns * crowding, now_ns + 2 * FULL_SHARE_NS);
    return true;
}
