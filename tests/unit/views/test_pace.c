/* top's pace, against a made-up clock and made-up costs. */
#include "base/clock.h"
#include "top/pace.h"
#include "unit.h"

struct hour {
    double cpu_percent;
    unsigned frames, frames_with_totals;
};

static struct hour leave_open(int64_t interval_ns, int64_t rates_ns, int64_t totals_ns)
{
    struct pace pace = {.interval_ns = interval_ns};
    struct hour hour = {0};

    for (int64_t now = 0; now < HOUR; now = pace.rates_due_ns) {
        bool with_totals = pace_wants_totals(&pace, now);
        int64_t cost_ns = rates_ns + (with_totals ? totals_ns : 0);

        pace_record(&pace, now, cost_ns, with_totals);
        hour.cpu_percent += (double)cost_ns * 100 / HOUR;
        hour.frames++;
        hour.frames_with_totals += with_totals;
    }
    return hour;
}

TEST(whatever_answers_cost_top_stays_within_its_share)
{
    for (int64_t rates_ns = MILLISECOND; rates_ns < SECOND; rates_ns += rates_ns / 2)
        for (int64_t totals_ns = MILLISECOND; totals_ns < 3 * SECOND; totals_ns += totals_ns / 2)
            ck_assert_double_le(leave_open(SECOND, rates_ns, totals_ns).cpu_percent, 2.5);
}

TEST(cheap_frames_all_come_on_time_and_whole)
{
    ck_assert_uint_eq(leave_open(SECOND, 10 * MILLISECOND, 10 * MILLISECOND).frames_with_totals, 3600);
    ck_assert_uint_eq(leave_open(SECOND / 10, 10 * MILLISECOND, 10 * MILLISECOND).frames_with_totals, 36000);
    ck_assert_uint_eq(leave_open(10 * SECOND, 10 * MILLISECOND, 200 * MILLISECOND).frames_with_totals, 360);
}

TEST(dear_totals_do_not_slow_the_rates)
{
    struct hour hour = leave_open(SECOND, 10 * MILLISECOND, 125 * MILLISECOND);

    ck_assert_uint_eq(hour.frames, 3600);
    ck_assert_uint_ge(hour.frames_with_totals, 360);
}
