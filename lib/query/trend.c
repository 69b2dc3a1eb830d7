#include "query/trend.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>

#define PARTS 8
#define LEAST_TAU 0.7
#define SURE_TAU 0.92 /* at most one pair of parts is out of order */
/* The lowest of n noisy values varies by about three times their mean setback, divided by n. */
#define LEAST_CHANGE_TO_NOISE (4 * 3)
#define LEAST_LAST_SHARE 0.3 /* of the usual rise, in the last part */

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double seconds_between(int64_t first_ns, int64_t last_ns)
{
    return ((double)last_ns - (double)first_ns) / SECOND;
}

/* The Theil-Sen estimate, which a few wild points do not move. */
static double median_slope(const struct trend_point *floors, size_t count)
{
    double slopes[PARTS * PARTS / 2];
    size_t pairs = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count; j++)
            if (seconds_between(floors[i].time_ns, floors[j].time_ns) > 0)
                slopes[pairs++] = (floors[j].value - floors[i].value) /
                                  seconds_between(floors[i].time_ns, floors[j].time_ns);
    qsort(slopes, pairs, sizeof(*slopes), compare_doubles);
    return pairs ? (slopes[(pairs - 1) / 2] + slopes[pairs / 2]) / 2 : 0;
}

static double kendall_tau(const struct trend_point floors[PARTS])
{
    int sum = 0;

    for (size_t i = 0; i < PARTS; i++)
        for (size_t j = i + 1; j < PARTS; j++)
            sum += compare_doubles(&floors[j].value, &floors[i].value);
    return sum / (PARTS * (PARTS - 1) / 2.0);
}

/* The mean of the steps that go against `direction`, which is 1 or -1. */
static double mean_setback(const struct trend_point *points, size_t count, double direction)
{
    double sum = 0, setbacks = 0;

    for (size_t i = 1; i < count; i++) {
        double setback = (points[i - 1].value - points[i].value) * direction;

        sum += fmax(setback, 0);
        setbacks += setback > 0;
    }
    return sum / fmax(setbacks, 1);
}

static bool is_steady(const struct trend_point *points, size_t count, double tau, double change)
{
    double noise = mean_setback(points, count, copysign(1, tau)) / fmax((double)count / PARTS, 1);

    return fabs(tau) >= SURE_TAU || (fabs(tau) >= LEAST_TAU && fabs(change) >= LEAST_CHANGE_TO_NOISE * noise);
}

struct trend trend_of(const struct trend_point *points, size_t count, int64_t since_ns)
{
    struct trend_point floors[PARTS];
    struct trend trend = {0};
    size_t next = 0;

    if (!count || points[count - 1].time_ns <= since_ns)
        return trend;
    for (; points[next].time_ns < since_ns; next++)
        trend.highest_before = MAX(trend.highest_before, points[next].value);

    size_t before = next;
    uint64_t part_ns = ((uint64_t)points[count - 1].time_ns - (uint64_t)since_ns) / PARTS;
    for (size_t part = 0; part < PARTS; part++) {
        int64_t start_ns = (int64_t)((uint64_t)since_ns + part * part_ns);
        size_t first = next;

        floors[part] = (struct trend_point){start_ns, points[next - (next > 0)].value};
        trend.highest = floors[part].value;
        for (; next < count &&
               (part + 1 == PARTS || points[next].time_ns < (int64_t)((uint64_t)start_ns + part_ns));
             next++) {
            if (next == first || points[next].value < floors[part].value)
                floors[part] = points[next];
            trend.highest = MAX(trend.highest, points[next].value);
        }
    }
    trend.per_second = median_slope(floors, PARTS);
    trend.is_steady = is_steady(points + before, count - before, kendall_tau(floors),
                                trend.per_second * seconds_between(since_ns, points[count - 1].time_ns));

    const struct trend_point *last = &floors[PARTS - 1];
    double earlier = median_slope(floors, PARTS / 2 + 1),
           later = median_slope(floors + PARTS / 2 - 1, PARTS / 2 + 1);
    double expected = trend.per_second * seconds_between(last[-1].time_ns, points[count - 1].time_ns);
    if (earlier > 0 && trend.highest - last[-1].value >= LEAST_LAST_SHARE * expected &&
        trend.highest > last->value)
        trend.persistence = later / earlier;
    return trend;
}
