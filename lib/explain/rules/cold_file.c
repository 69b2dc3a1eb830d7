/* cold-file: file pages that are read for the first time. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    bool sequential = is_sequential(d->finding);

    buffer_printf(&d->summary,
                  "It waits for file pages that are not in the page cache, above all of %s: %s read.",
                  mapping_name(d), marked(d, human_bytes(d->finding->bytes)).text);
    buffer_printf(
        &d->advice,
        "Read ahead of need with madvise(MADV_WILLNEED), MAP_POPULATE or readahead(), or read the file "
        "once before the program starts. %s",
        sequential ? "It reads in order, so use MADV_SEQUENTIAL and not MADV_RANDOM."
                   : "If this is its start, record it with `faultctl run --save FILE`: `faultctl prefetch "
                     "FILE` then loads just the pages that it needs.");
    buffer_printf(&d->tradeoff, "I/O up front, and page cache for pages that may never be used.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule cold_file_rule = {
    .id = "cold-file", .least_faults = 8, .can_be_warm_up = true, .diagnose = diagnose};
