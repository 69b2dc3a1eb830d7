/* lock-wait: faults that wait for the mapping lock. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    const char *holder = profile_text(d->profile, d->finding->lock_holder);

    buffer_printf(&d->summary, "Its faults wait for the process's mapping lock.");
    if (holder)
        buffer_printf(&d->summary, " In the longest wait with a known holder, a thread held it in %s.",
                      holder);
    buffer_printf(
        &d->advice,
        "Make fewer or smaller %s calls while other threads fault: reuse mappings, and touch memory "
        "before it is needed. `faultctl slow` shows each wait's holder. From Linux 6.4, per-mapping "
        "locks spare most faults on other mappings.",
        holder ?: "mmap, munmap, mprotect and fork");
    buffer_printf(&d->tradeoff, "Mappings that are kept or touched early stay resident.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule lock_wait_rule = {.id = "lock-wait", .least_faults = 1, .diagnose = diagnose};
