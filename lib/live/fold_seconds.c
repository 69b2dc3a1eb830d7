#include "live/fold.h"

#include "base/clock.h"

struct old_seconds {
    const struct profile *profile;
    int64_t before_ns;
};

static void keep_minute(void *context, struct fault_row *fault)
{
    const struct old_seconds *old = context;

    if (fault->bucket_ns < old->before_ns && fault_has_stand_in(old->profile, fault))
        fault->bucket_ns -= fault->bucket_ns % MINUTE;
}

void profile_fold_seconds_of_programs(struct profile *profile, int64_t before_ns)
{
    profile_edit_faults(profile, keep_minute, &(struct old_seconds){profile, before_ns});
}
