#include "base/clock.h"
#include "live/row_shares.h"
#include "unit.h"

#define ROWS_A_RUN 100
#define QUIET_PROGRAM 1000

/* The programs each run 50 times a second. Returns the rows a second that they got in the last half. */
static double flood(struct row_shares *shares, uint64_t programs, int64_t length_ns)
{
    double rows = 0;

    row_shares_set_budget(shares, 1);
    for (int64_t now = 0; now < length_ns; now += 20 * MILLISECOND)
        for (uint64_t program = 1; program <= programs; program++)
            if (row_shares_take(shares, program, ROWS_A_RUN, now) && now >= length_ns / 2)
                rows += ROWS_A_RUN;
    return rows * 2 * SECOND / (double)length_ns;
}

TEST(a_program_gets_a_burst_of_rows_and_then_a_steady_rate)
{
    struct row_shares burst = {0}, steady = {0};
    int runs = 0;

    row_shares_set_budget(&burst, 1);
    while (row_shares_take(&burst, 1, ROWS_A_RUN, 0))
        runs++;
    ck_assert_int_eq(runs, 40000 / ROWS_A_RUN + 1);
    ck_assert_double_eq_tol(flood(&steady, 1, 20 * MINUTE), 200, 10);
}

TEST(fifty_flooding_programs_get_no_more_rows_than_one_and_a_quiet_one_keeps_its_room)
{
    struct row_shares shares = {0};

    ck_assert_double_eq_tol(flood(&shares, 50, 40 * MINUTE), 200, 30);
    for (int64_t now = 40 * MINUTE; now < HOUR; now += MINUTE)
        ck_assert(row_shares_take(&shares, QUIET_PROGRAM, ROWS_A_RUN, now));
}

TEST(one_large_run_shuts_its_program_out_for_a_few_minutes_only)
{
    struct row_shares shares = {0};

    row_shares_set_budget(&shares, 1);
    ck_assert(row_shares_take(&shares, 1, 10000000, 0));
    ck_assert(!row_shares_have_room(&shares, 1, MINUTE));
    ck_assert(row_shares_have_room(&shares, 1, 4 * MINUTE));
}

TEST(without_a_budget_there_is_always_room)
{
    struct row_shares shares = {0};

    for (int run = 0; run < 10; run++)
        ck_assert(row_shares_take(&shares, 1, 10000000, 0));
}
