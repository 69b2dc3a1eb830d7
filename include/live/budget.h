/*
 * The budget bounds what faultd costs beyond counting. This is its control loop, without the measuring: from
 * what was spent, it decides how fast the kernel side may take samples, and when the end hook is on.
 */
#pragma once

#include "model/costs.h"

#include <stdbool.h>
#include <stdint.h>

/* Set `percent`, call budget_start(), and leave the rest alone. Costs are CPU nanoseconds. */
struct budget {
    double percent; /* 0: nothing is sampled */
    double balance_ns;
    double debt_share;  /* from 0 to 1: what was overspent even at the slowest pace */
    int64_t in_debt_ns; /* without a break */
    double unpaid_names_ns;
    double timing_balance_ns;
    double window_ns;     /* what the next window may cost */
    double window_end_ns; /* the balance at which the end hook goes off */
    bool is_timing;
    unsigned seed;
};

void budget_start(struct budget *budget, unsigned seed);
/* The share of one CPU that it allows over a span in which watched work was busy for `busy_ns`. */
double budget_allowed_share(const struct budget *budget, int64_t elapsed_ns, int64_t busy_ns);
/* Takes what a span has cost. Returns the nanoseconds by which the kernel side's allowance rises. */
int64_t budget_account(struct budget *budget, int64_t elapsed_ns, int64_t busy_ns, const int64_t *costs_ns);
/* Normally 1. Under a lasting excess it rises, and whatever can be left out counts as this much dearer. */
double budget_scarcity(const struct budget *budget);
/*
 * The nanoseconds of allowance that one of a sample's cost takes; 0 without a budget. It rises with scarcity,
 * because a slower pace would still leave each new thread its whole burst.
 */
double budget_cost_factor(const struct budget *budget);
/*
 * Takes what the end hook has cost since the last call, and says whether it should be on. `switch_ns` is the
 * cost of turning it on and off once. Half of the savings for timing are kept for new storms.
 */
bool budget_steer_timing(struct budget *budget, int64_t cost_ns, int64_t switch_ns, bool has_new_storm);
/* Whether the end hook is off, and a new storm would get a window. */
bool budget_can_afford_window(const struct budget *budget);
