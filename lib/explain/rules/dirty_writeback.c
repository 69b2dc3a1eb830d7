/* dirty-writeback: writes through a shared mapping of a file. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It writes through a shared mapping of %s, where each clean page faults, and again after "
                  "every writeback; %s of the faults were held up by writeback.",
                  mapping_name(d), human_count(whole(d->finding->throttled)).text);
    buffer_printf(&d->advice, "%s Write with pwrite() instead, or keep data that need not last on tmpfs.",
                  d->finding->throttled
                      ? "Pages are dirtied faster than the device takes them: raise vm.dirty_bytes or "
                        "vm.dirty_ratio to absorb bursts, or use a faster device."
                      : "Call msync() and fsync() less often, and raise vm.dirty_expire_centisecs.");
    buffer_printf(&d->tradeoff,
                  "More unwritten data is lost in a crash, and a sync takes longer. The settings "
                  "hold for the whole host; pwrite() costs a copy.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule dirty_writeback_rule = {.id = "dirty-writeback", .least_faults = 500, .diagnose = diagnose};
