/* first-touch: new memory that arrives one small page at a time. */
#include "rule.h"

#define ZEROING_NS_PER_BYTE 0.1

static void diagnose(struct diagnosis *d)
{
    const struct finding *finding = d->finding;

    buffer_printf(&d->summary,
                  "It touches %s of new memory one page at a time, above all in %s; %s%.0f%% of the "
                  "faults are next to the one before.",
                  marked(d, human_bytes(finding->bytes)).text, mapping_name(d), estimate_sign(d),
                  100 * finding->sequential / finding->faults);
    buffer_printf(&d->advice,
                  "%s with MAP_POPULATE or madvise(MADV_POPULATE_WRITE), or take huge pages with "
                  "madvise(MADV_HUGEPAGE).",
                  is_sequential(finding) ? "Populate the memory in one call"
                                         : "If most of the region ends up used, populate it in one call");
    if (finding->from_malloc > finding->faults / 2) {
        buffer_printf(&d->advice,
                      " For large blocks from malloc, glibc 2.35 and later can ask for huge pages "
                      "itself, where transparent_hugepage/enabled is madvise.");
        buffer_printf(&d->settings, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
    }
    buffer_printf(&d->tradeoff, "The pages still have to be zeroed, and become resident even if never used. "
                                "Populating stalls one call; a huge page can stall on compaction.");
    d->saving_ns = finding->lost_ns - finding->bytes * ZEROING_NS_PER_BYTE;
}

const struct rule first_touch_rule = {
    .id = "first-touch", .least_faults = 4000, .can_be_warm_up = true, .diagnose = diagnose};
