/* userfaultfd: faults that wait for a handler in user space. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "Its faults, above all in %s, wait for a userfaultfd handler: %s each on average.",
                  mapping_name(d), marked(d, human_duration(d->finding->time_ns / d->finding->faults)).text);
    buffer_printf(
        &d->advice, "%s, and keep the handler off slow I/O and on a free CPU.",
        is_sequential(d->finding)
            ? "The faults come in order, so have the handler resolve many pages with each UFFDIO_COPY"
            : "Have the handler supply the working set ahead of need (`faultctl pages` lists it)");
    buffer_printf(&d->tradeoff, "Pages that are never used are fetched and stay resident.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule userfaultfd_rule = {
    .id = "userfaultfd", .least_faults = 1, .can_be_warm_up = true, .diagnose = diagnose};
