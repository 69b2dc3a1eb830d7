#include "query/trend.h"

#include "base/clock.h"
#include "base/macros.h"

#define PARTS 8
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

struct trend trend_of(const struct trend_point *points, size_t count, int64_t since_ns)
{
    struct trend_point floors[PARTS];
    struct trend trend = {0};
    size_t next = 0;

    if (!count || points[count - 1].time_ns <= since_ns)
        return trend;
    for (; points[next].time_ns < since_ns; next++)
        trend.highest_before = MAX(trend.highest_before, points[next].value);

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
    trend.agreement = kendall_tau(floors);

    const struct trend_point *last = &floors[PARTS - 1];
    double earlier = median_slope(floors, PARTS / 2 + 1),
           later = median_slope(floors + PARTS / 2 - 1, PARTS / 2 + 1);
    double expected = trend.per_second * seconds_between(last[-1].time_ns, points[count - 1].time_ns);
    if (earlier > 0 && trend.highest - last[-1].value >= LEAST_LAST_SHARE * expected &&
        trend.highest > last->value)
        trend.persistence = later / earlier;
    return trend;
}
