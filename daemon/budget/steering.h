/* Measures all that faultd costs, and steers the kernel side's sampling so that it keeps to the budget. */
#pragma once

#include "live/budget.h"
#include "record/recorder.h"

struct steering;

/* Returns 0 or -ENOMEM. */
int steering_new(struct capture *capture, struct helper *helper, struct recorder *recorder, double percent,
                 struct steering **out);
void steering_free(struct steering *steering);

void steering_set_budget(struct steering *steering, double percent);
/* Call after each drain. `forks_cpu_ns` is what the daemon's forks have used, other than for answers. */
void steering_step(struct steering *steering, int64_t forks_cpu_ns);

/* Over the last seconds. */
struct recent_costs {
    double percents[COST_PART_COUNT]; /* of one CPU */
    double allowed_percent;
    double timed_share; /* of the time, in which the end hook was on */
    double detail_rate; /* the share of faults with their own stack; negative if there were none */
};

struct recent_costs steering_recent_costs(const struct steering *steering);
