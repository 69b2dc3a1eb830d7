/* Runs the control loop against a model of a storm, which spends whatever it is allowed. */
#include "base/clock.h"
#include "base/macros.h"
#include "live/budget.h"
#include "unit.h"

#define STEP_NS (10 * MILLISECOND)
#define SWITCH_NS (300 * MICROSECOND)

struct host {
    int busy_cpus;
    double price_error;    /* the true cost of a sample, over what the kernel side charges */
    double daemon_share;   /* of a CPU, whatever is sampled */
    double end_hook_share; /* of a CPU, while the hook is on */
    int64_t names_ns;      /* once, at the start */
};

struct outcome {
    double cost_percent, samples_percent, timed_share;
};

/* The figures are of the last half of two minutes. */
static struct outcome simulate(double percent, struct host host)
{
    struct budget budget = {.percent = percent};
    struct outcome outcome = {0};
    int64_t allowance_ns = 0;
    bool was_timing = true;

    budget_start(&budget, 1);
    for (int64_t now = 0; now < 2 * MINUTE; now += STEP_NS) {
        double samples_ns =
            (double)allowance_ns / MAX(budget_cost_factor(&budget), 1) * host.price_error * host.busy_cpus;
        int64_t costs[COST_PART_COUNT] = {
            [COST_STACKS] = (int64_t)samples_ns,
            [COST_TIMING] =
                budget.is_timing ? (int64_t)(host.end_hook_share * STEP_NS) : was_timing * SWITCH_NS,
            [COST_DAEMON] = (int64_t)(host.daemon_share * STEP_NS),
            [COST_WORKERS] = now ? 0 : host.names_ns,
        };

        if (now >= MINUTE) {
            outcome.samples_percent += 100 * samples_ns / MINUTE;
            outcome.cost_percent +=
                100.0 * (double)(costs[COST_STACKS] + costs[COST_TIMING] + costs[COST_DAEMON]) / MINUTE;
            outcome.timed_share += budget.is_timing ? (double)STEP_NS / MINUTE : 0;
        }
        was_timing = budget.is_timing;
        allowance_ns = budget_account(&budget, STEP_NS, host.busy_cpus * STEP_NS, costs);
        budget_steer_timing(&budget, costs[COST_TIMING], SWITCH_NS, false);
    }
    return outcome;
}

TEST(a_storm_keeps_to_the_budget_even_if_samples_cost_more_than_thought)
{
    for (int error = 1; error <= 8; error *= 2) {
        struct outcome outcome = simulate(1, (struct host){1, error, 0.001, 0.17, 0});

        ck_assert_double_le(outcome.cost_percent, 1);
        ck_assert_double_ge(outcome.samples_percent, 0.3);
        ck_assert_double_gt(outcome.timed_share, 0);
        ck_assert_double_lt(outcome.timed_share, 0.02);
    }
}

TEST(the_daemons_own_work_leaves_less_for_samples)
{
    struct outcome outcome = simulate(1, (struct host){1, 1, 0.007, 0.17, 0});

    ck_assert_double_le(outcome.cost_percent, 1);
    ck_assert_double_gt(outcome.samples_percent, 0);
}

TEST(the_budget_is_for_each_busy_cpu)
{
    struct outcome outcome = simulate(2, (struct host){64, 1, 0.1, 5, 0});

    ck_assert_double_le(outcome.cost_percent, 2 * 64);
    ck_assert_double_ge(outcome.samples_percent, 0.6 * 64);
}

TEST(a_quiet_host_keeps_the_end_hook_on_even_after_reading_large_files)
{
    ck_assert_double_ge(simulate(1, (struct host){0, 1, 0.0005, 0.001, SECOND}).timed_share, 0.999);
}

/* Returns the highest scarcity on the way. */
static double spend(struct budget *budget, double daemon_share, int64_t length_ns)
{
    double highest = 0;

    for (int64_t now = 0; now < length_ns; now += STEP_NS) {
        budget_account(budget, STEP_NS, STEP_NS,
                       (int64_t[COST_PART_COUNT]){[COST_DAEMON] = (int64_t)(daemon_share * STEP_NS)});
        highest = MAX(highest, budget_scarcity(budget));
    }
    return highest;
}

TEST(only_a_lasting_excess_makes_detail_scarce)
{
    struct budget budget = {.percent = 1};

    budget_start(&budget, 1);
    ck_assert_double_eq(spend(&budget, 1, SECOND), 1);
    ck_assert_double_eq(spend(&budget, 0, MINUTE), 1);
    ck_assert_double_eq(spend(&budget, 0.02, 30 * SECOND), 8);
    ck_assert_double_eq(budget_cost_factor(&budget), 800);
    spend(&budget, 0, 11 * SECOND);
    ck_assert_double_eq(budget_cost_factor(&budget), 100);
}

TEST(without_a_budget_the_end_hook_stays_on)
{
    ck_assert_double_ge(simulate(0, (struct host){1, 1, 0.5, 0.5, 0}).timed_share, 0.999);
}

TEST(a_new_storm_gets_a_window_at_once_until_the_savings_are_spent)
{
    struct budget budget = {.percent = 1};
    int windows = 0;

    budget_start(&budget, 1);
    while (budget_steer_timing(&budget, 100 * MICROSECOND, SWITCH_NS, false))
        continue;
    ck_assert(!budget_steer_timing(&budget, 0, SWITCH_NS, false));
    for (; budget_steer_timing(&budget, 0, SWITCH_NS, true); windows++)
        while (budget_steer_timing(&budget, 100 * MICROSECOND, SWITCH_NS, false))
            continue;
    ck_assert_int_ge(windows, 4);
    ck_assert_int_le(windows, 12);
}
