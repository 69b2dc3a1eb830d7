#include "top/pace.h"

#include "base/clock.h"

/* Rates and totals each get this share. The promise is 3% in all, and some of the daemon's work is not seen.
 */
#define SHARE 0.012

/* How long it takes to earn the cost. Whoever asks for several frames a second pays for each. */
static int64_t time_to_earn(const struct pace *pace, int64_t cost_ns)
{
    return (int64_t)((double)cost_ns / SHARE * (double)MIN(pace->interval_ns, SECOND) / SECOND);
}

void pace_record(struct pace *pace, int64_t began_ns, int64_t cost_ns, bool with_totals)
{
    if (!with_totals) {
        pace->rates_cost_ns = cost_ns;
        pace->rates_due_ns = began_ns + MAX(pace->interval_ns, time_to_earn(pace, cost_ns));
        return;
    }

    /* The rates came with the totals. They have at least a frame's worth of their share to spend. */
    int64_t all_ns = time_to_earn(pace, cost_ns);
    int64_t rates_ns = MAX(pace->interval_ns, MIN(time_to_earn(pace, pace->rates_cost_ns), all_ns / 2));
    pace->rates_due_ns = began_ns + rates_ns;
    pace->totals_due_ns = began_ns + all_ns - rates_ns;
}
