/* The verdicts of `try`, on made-up timings. */
#include "base/statistics.h"
#include "unit.h"

#include <math.h>

#define EXPERIMENTS 2000

struct machine {
    double noise;      /* the standard deviation of a run's logarithm */
    double drift;      /* the same for the load, which both runs of a round share */
    double stall_rate; /* of runs that take five times as long */
};

static double normal(unsigned short *seed)
{
    return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

static double run_time(struct machine machine, unsigned short *seed)
{
    return 1e9 * exp(machine.noise * normal(seed)) * (erand48(seed) < machine.stall_rate ? 5 : 1);
}

/* The share of experiments with that result, where the setting multiplies the time by `factor`. */
static double share_of(int result, struct machine machine, double factor, size_t runs)
{
    unsigned short seed[3] = {1, 2, 3};
    double before[MOST_MEASUREMENTS], after[MOST_MEASUREMENTS], count = 0;

    for (int experiment = 0; experiment < EXPERIMENTS; experiment++) {
        for (size_t i = 0; i < runs; i++) {
            double load = exp(machine.drift * normal(seed));

            before[i] = load * run_time(machine, seed);
            after[i] = load * run_time(machine, seed) * factor;
        }
        count += clear_change(before, after, runs) == result;
    }
    return count / EXPERIMENTS;
}

TEST(noise_is_rarely_taken_for_a_change)
{
    static const struct machine machines[] = {{0.01, 0, 0}, {0.3, 0, 0}, {0.1, 0.5, 0}, {0.1, 0.1, 0.1}};
    static const size_t runs[] = {1, 2, 3, 5, 10, 30};

    for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
        for (size_t j = 0; j < ARRAY_SIZE(runs); j++)
            ck_assert_double_ge(share_of(0, machines[i], 1, runs[j]), 0.98);
}

TEST(a_real_change_is_found_despite_drift_stalls_or_few_runs)
{
    ck_assert_double_ge(share_of(-1, (struct machine){0.03, 0, 0}, 0.9, 10), 0.95);
    ck_assert_double_ge(share_of(1, (struct machine){0.03, 0.5, 0}, 1.2, 10), 0.95);
    ck_assert_double_ge(share_of(-1, (struct machine){0.05, 0, 0.05}, 0.7, 10), 0.95);
    ck_assert_double_ge(share_of(-1, (struct machine){0.1, 0, 0}, 0.5, 3), 0.9);
    ck_assert_double_ge(share_of(-1, (struct machine){0.3, 0, 0}, 0.25, 5), 0.99);
}

TEST(a_tiny_change_is_none)
{
    ck_assert_double_eq(share_of(0, (struct machine){0.0001, 0, 0}, 0.99, 30), 1);
}

TEST(the_median_of_an_even_count_lies_between)
{
    struct spread spread = spread_of((double[]){9, 1, 4, 2}, 4);

    ck_assert(spread.least == 1 && spread.median == 3 && spread.most == 9);
}
