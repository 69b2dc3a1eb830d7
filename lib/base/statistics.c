/* Student's t-test on logarithms, with Yuen's trimming so that one stalled run decides nothing. */
#include "base/statistics.h"

#include <math.h>

#define LEAST_CHANGE 0.02
#define ONE_TRIMMED_IN 5
#define FEWEST_TO_TRIM 8 /* Of fewer, too few would be left to show even a large change. */

struct mean {
    double value;
    double variance;
    size_t degrees_of_freedom;
};

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

struct spread spread_of(const double *values, size_t count)
{
    double sorted[MOST_MEASUREMENTS];

    memcpy(sorted, values, count * sizeof(*values));
    qsort(sorted, count, sizeof(*sorted), compare_values);
    return (struct spread){sorted[0], (sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[count - 1]};
}

/* Sorts `values`, of which there are at least two. */
static struct mean trimmed_mean(double *values, size_t count)
{
    size_t trimmed = count < FEWEST_TO_TRIM ? 0 : count / ONE_TRIMMED_IN, kept = count - 2 * trimmed;
    double sum = 0, clamped_sum = 0, squares = 0;

    qsort(values, count, sizeof(*values), compare_values);
    for (size_t i = 0; i < count; i++) {
        sum += i >= trimmed && i < trimmed + kept ? values[i] : 0;
        values[i] = values[MIN(MAX(i, trimmed), trimmed + kept - 1)];
        clamped_sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        squares += pow(values[i] - clamped_sum / (double)count, 2);
    return (struct mean){sum / (double)kept, squares / (double)(kept * (kept - 1)), kept - 1};
}

/* By the two-sided 99.5% points of Student's distribution. Beyond the table, the formula is within 2%. */
static int sign_of(struct mean mean)
{
    static const double points[] = {127.3, 14.09, 7.453, 5.598, 4.773, 4.317, 4.029, 3.833, 3.690};
    size_t degrees = mean.degrees_of_freedom;
    double point = degrees <= ARRAY_SIZE(points) ? points[degrees - 1] : 2.807 + 7.8 / (double)degrees;

    return fabs(mean.value) > point * sqrt(mean.variance) ? (mean.value > 0) - (mean.value < 0) : 0;
}

int clear_change(const double *before, const double *after, size_t count)
{
    double old[MOST_MEASUREMENTS], new[MOST_MEASUREMENTS], ratios[MOST_MEASUREMENTS];
    double old_median = spread_of(before, count).median, change = spread_of(after, count).median - old_median;

    if (count < 2 || fabs(change) <= LEAST_CHANGE * old_median)
        return 0;
    for (size_t i = 0; i < count; i++) {
        old[i] = log1p(before[i]);
        new[i] = log1p(after[i]);
        ratios[i] = new[i] - old[i];
    }

    /* Pairs cancel a load that drifts. Taken apart, a few runs say more than their pairs do. */
    struct mean a = trimmed_mean(old, count), b = trimmed_mean(new, count);
    struct mean apart = {b.value - a.value, a.variance + b.variance, 2 * a.degrees_of_freedom};
    int sign = sign_of(trimmed_mean(ratios, count)) ?: sign_of(apart);

    return sign * change > 0 ? sign : 0;
}
