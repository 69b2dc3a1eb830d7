/* hugepage-stall: faults that make room for a huge page. */
#include "environment.h"

static void diagnose(struct diagnosis *d)
{
    const char *defrag = profile_text(d->profile, host_of(d)->huge_defrag) ?: "";

    buffer_printf(&d->summary,
                  "Its faults, above all in %s, stop to compact or reclaim memory for a huge page.",
                  mapping_name(d));
    buffer_printf(&d->advice, "Opt this memory out of huge pages with madvise(MADV_NOHUGEPAGE)");
    buffer_printf(&d->tradeoff, "Fewer huge pages, so more faults and TLB misses.");
    if (streq(defrag, "defer") || streq(defrag, "never")) {
        buffer_printf(&d->advice, ". The host's defrag setting is already %s.", defrag);
    } else {
        buffer_printf(&d->advice,
                      ", or have the kernel fall back to small pages and compact in the background.");
        buffer_printf(&d->settings, "echo defer > " HUGE_PAGE_FOLDER "defrag");
        buffer_printf(&d->tradeoff, " The setting holds for the whole host.");
    }
    d->saving_ns = d->finding->lost_ns;
}

const struct rule hugepage_stall_rule = {
    .id = "hugepage-stall", .least_faults = 1, .can_be_warm_up = true, .diagnose = diagnose};
