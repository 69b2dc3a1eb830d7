#include "live/budget.h"

#include "base/clock.h"
#include "base/macros.h"

/* The loop aims below the budget, since it can only answer a cost after the fact. */
#define AIM 0.8
/* The most of the budget for samples of faults. Calls, rare sites and growth each add a quarter of that. */
#define SAMPLES_SHARE 0.4
#define TIMING_SHARE 0.2
/* The slowest pace, where the daemon's other work takes all the budget. Some samples are worth a small
 * excess. */
#define SLOWEST_PACE (1.0 / 8)
#define SLOWEST_TIMING_PACE 0.5
#define MOST_SCARCITY 8.0

/* These are in seconds' worth of the budget for one CPU. */
#define MOST_SAVED 1.0
#define MOST_OVERSPENT 4.0
#define MOST_DEBT 8.0 /* beyond that, until scarcity is at its most */
#define MOST_SAVED_FOR_TIMING 1.5
#define KEPT_FOR_STORMS 0.75
#define SHORTEST_WINDOW 0.06
/* Names cost much once for a file, and then nothing, so that cost is spread out. */
#define MOST_UNPAID_NAMES 300.0
#define NAMES_SHARE 0.25

/* An idle host pays off the most debt sooner, so a single burst of work makes nothing scarce. */
#define LASTING_DEBT_NS (12 * SECOND)
#define SWITCHES_A_WINDOW 2

static double one_second_ns(const struct budget *budget)
{
    return budget->percent / 100 * SECOND;
}

void budget_start(struct budget *budget, unsigned seed)
{
    *budget = (struct budget){
        .percent = budget->percent,
        .balance_ns = MOST_SAVED * one_second_ns(budget),
        .timing_balance_ns = MOST_SAVED_FOR_TIMING * one_second_ns(budget),
        .window_end_ns = KEPT_FOR_STORMS * one_second_ns(budget),
        .is_timing = true,
        .seed = seed,
    };
}

double budget_allowed_share(const struct budget *budget, int64_t elapsed_ns, int64_t busy_ns)
{
    return budget->percent / 100 * (busy_ns > elapsed_ns ? (double)busy_ns / (double)elapsed_ns : 1);
}

static double pay_for_names(struct budget *budget, double cost_ns, double allowed_ns)
{
    double unpaid_ns = budget->unpaid_names_ns + cost_ns;
    double paid_ns =
        MAX(MIN(unpaid_ns, NAMES_SHARE * allowed_ns), unpaid_ns - MOST_UNPAID_NAMES * one_second_ns(budget));

    budget->unpaid_names_ns = unpaid_ns - paid_ns;
    return paid_ns;
}

double budget_scarcity(const struct budget *budget)
{
    return budget->in_debt_ns < LASTING_DEBT_NS ? 1 : 1 + budget->debt_share * (MOST_SCARCITY - 1);
}

double budget_cost_factor(const struct budget *budget)
{
    return budget->percent > 0 ? 100 / budget->percent * budget_scarcity(budget) : 0;
}

int64_t budget_account(struct budget *budget, int64_t elapsed_ns, int64_t busy_ns, const int64_t *costs_ns)
{
    if (budget->percent <= 0 || elapsed_ns <= 0)
        return 0;
    double share = budget_allowed_share(budget, elapsed_ns, busy_ns), allowed_ns = share * (double)elapsed_ns;
    double second_ns = share * SECOND, most_overspent_ns = MOST_OVERSPENT * second_ns;
    double spent_ns =
        pay_for_names(budget, (double)(costs_ns[COST_HELPER] + costs_ns[COST_WORKERS]), allowed_ns);

    for (int part = COST_STACKS; part <= COST_DAEMON; part++)
        spent_ns += (double)costs_ns[part];

    double balance_ns =
        budget->balance_ns + AIM * allowed_ns - spent_ns - budget->debt_share * MOST_DEBT * second_ns;
    budget->balance_ns = MAX(MIN(balance_ns, MOST_SAVED * second_ns), -most_overspent_ns);
    budget->debt_share = MIN(MAX(budget->balance_ns - balance_ns, 0) / (MOST_DEBT * second_ns), 1);
    budget->in_debt_ns = budget->debt_share > 0 ? budget->in_debt_ns + elapsed_ns : 0;

    double pace = MAX(1 + MIN(budget->balance_ns, 0) / most_overspent_ns, SLOWEST_PACE);
    budget->timing_balance_ns =
        MIN(budget->timing_balance_ns + TIMING_SHARE * MAX(pace, SLOWEST_TIMING_PACE) * allowed_ns,
            MOST_SAVED_FOR_TIMING * second_ns + budget->window_ns);
    return (int64_t)(SAMPLES_SHARE * pace * budget_scarcity(budget) * (double)elapsed_ns);
}

bool budget_can_afford_window(const struct budget *budget)
{
    return !budget->is_timing && budget->timing_balance_ns >= budget->window_ns;
}

bool budget_steer_timing(struct budget *budget, int64_t cost_ns, int64_t switch_ns, bool has_new_storm)
{
    double second_ns = one_second_ns(budget), kept_ns = KEPT_FOR_STORMS * second_ns;

    if (budget->percent <= 0)
        return budget->is_timing = true;
    budget->timing_balance_ns = MAX(budget->timing_balance_ns - (double)cost_ns, -second_ns);
    if (budget->is_timing && budget->timing_balance_ns < budget->window_end_ns) {
        /* The next window comes at a random time, so that it does not keep step with a program's phases. */
        double shortest_ns = MAX(SHORTEST_WINDOW * second_ns, (double)(SWITCHES_A_WINDOW * switch_ns));

        budget->window_ns = shortest_ns * (1 + (double)rand_r(&budget->seed) / RAND_MAX);
        budget->is_timing = false;
    } else if (budget_can_afford_window(budget) &&
               (has_new_storm || budget->timing_balance_ns >= kept_ns + budget->window_ns)) {
        budget->window_end_ns = budget->timing_balance_ns - budget->window_ns;
        budget->is_timing = true;
    } else if (budget->is_timing && budget->timing_balance_ns > kept_ns + budget->window_ns) {
        budget->window_end_ns = kept_ns; /* The host has been quiet. */
    }
    return budget->is_timing;
}
