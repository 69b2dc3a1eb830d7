/* wasted-readahead: scattered faults on a file, each of which reads many pages that are not used. */
#include "rule.h"

/* On a fast disk most of a read's time is the request, which single pages still need. */
#define SAVED_ACROSS_DISKS (2.0 / 3)

static void diagnose(struct diagnosis *d)
{
    const struct readahead *readahead = &d->finding->readahead;

    buffer_printf(
        &d->summary,
        "It touches scattered pages, above all of %s, and the kernel reads ahead around each: of %s read, it "
        "used at least %s and at most %s. The use of pages that are mapped beside a faulting one cannot be "
        "seen.",
        mapping_name(d), human_bytes(readahead->read_bytes).text, human_bytes(readahead->touched_bytes).text,
        human_bytes(readahead->reached_bytes).text);
    buffer_printf(
        &d->advice,
        "Call madvise(MADV_RANDOM) on the mapping, so that a fault reads only its own page. If a library "
        "maps the file, use its switch (LMDB: MDB_NORDAHEAD; SQLite: PRAGMA mmap_size=0). Reading the whole "
        "file first pays only if most of it will be needed.");
    buffer_printf(&d->tradeoff,
                  "A scan of that mapping then reads page by page, and the cache warms up more slowly.");
    d->saving_ns =
        SAVED_ACROSS_DISKS * d->finding->lost_ns * readahead->spared_bytes / MAX(readahead->read_bytes, 1);
}

const struct rule wasted_readahead_rule = {.id = "wasted-readahead",
                                           .least_faults = LEAST_SCATTERED_READS,
                                           .can_be_warm_up = true,
                                           .diagnose = diagnose};
