/* fork-cow: writes to pages that fork() had shared. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It writes to pages that fork() left write-protected, above all in %s: %s copied.",
                  mapping_name(d), marked(d, human_bytes(d->finding->bytes)).text);
    buffer_printf(
        &d->advice,
        "If the child only runs another program, use posix_spawn() or vfork(), which share no pages. "
        "Otherwise mark memory that it does not need with madvise(MADV_DONTFORK), fork less often "
        "or when writes are few, and keep counters and other written data apart from what is only read.");
    buffer_printf(&d->tradeoff, "posix_spawn() runs none of your code before exec. A child that touches "
                                "MADV_DONTFORK memory crashes, and rarer snapshots are staler.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule fork_cow_rule = {.id = "fork-cow", .least_faults = 500, .diagnose = diagnose};
