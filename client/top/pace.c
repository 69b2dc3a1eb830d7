#include "top/pace.h"

#include "base/clock.h"

/* The promise is 3% of a CPU, and some of the daemon's work for a question is not in what it reports. */
#define SHARE 0.023
/* Rates may take this much of it. Totals get whatever the rates leave. */
#define MOST_FOR_RATES 0.7

void pace_record(struct pace *pace, int64_t began_ns, int64_t cost_ns, bool with_totals)
{
    /* Whoever asks for several frames a second pays for each. */
    double interval = (double)pace->interval_ns, share = SHARE * MAX(SECOND / interval, 1);

    pace->rates_cost_ns = with_totals ? MIN(pace->rates_cost_ns, cost_ns) : cost_ns;

    double rates = (double)pace->rates_cost_ns, all = (double)cost_ns;
    double rates_period = MAX(interval, rates / (share * MOST_FOR_RATES));
    double totals_period = (all - rates) / (share - rates / rates_period);

    /* If every frame can have totals, the frames may be able to come sooner as well. */
    if (with_totals && totals_period <= rates_period)
        rates_period = totals_period = MAX(interval, all / share);
    pace->rates_due_ns = began_ns + (int64_t)MIN(rates_period, DAY * 365.0);
    if (with_totals)
        pace->totals_due_ns = began_ns + (int64_t)MIN(totals_period, DAY * 365.0);
}
