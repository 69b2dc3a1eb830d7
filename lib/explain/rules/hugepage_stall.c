/* hugepage-stall: faults that make room for a huge page. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "Its faults, above all in %s, stop to compact or reclaim memory for a huge page.",
                  mapping_name(d));
    buffer_printf(&d->advice,
                  "Opt this memory out with madvise(MADV_NOHUGEPAGE), or have the kernel fall back "
                  "to small pages and compact in the background.");
    buffer_printf(&d->settings, "echo defer > /sys/kernel/mm/transparent_hugepage/defrag");
    buffer_printf(&d->tradeoff,
                  "Fewer huge pages, so more faults and TLB misses until khugepaged catches up. "
                  "The setting holds for the whole host.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule hugepage_stall_rule = {
    .id = "hugepage-stall", .least_faults = 1, .can_be_warm_up = true, .diagnose = diagnose};
