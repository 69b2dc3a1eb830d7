/* thrashing and swap: pages that the process lost for lack of memory, and needs again. */
#include "model/words.h"
#include "rule.h"

#include <inttypes.h>

#define MEBIBYTE (UINT64_C(1) << 20)

/* Returns whether the process has a memory limit. */
static bool describe_pressure(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    const struct profile *profile = d->profile;
    uint64_t limit =
        profile_usage(profile, profile_find(profile, TABLE_USAGE, &finding->process))->memory_limit;

    if (finding->refaults > finding->faults / 2)
        buffer_printf(&d->summary, " It had released most of them itself, with %s, %s earlier on average.",
                      release_word(profile_release(profile, finding->site.release)->call) ?: "a system call",
                      marked(d, human_duration(finding->release_gap_ns / finding->refaults)).text);
    if (limit)
        buffer_printf(&d->summary, " Its cgroup, %s, is limited to %s.",
                      profile_text(profile, finding->cgroup) ?: "whose name is not known",
                      human_bytes((double)limit).text);
    else
        buffer_printf(&d->summary, " No cgroup memory limit was seen.");
    return limit != 0;
}

static void advise_higher_limit(struct diagnosis *d, uint64_t limit)
{
    buffer_printf(&d->advice, "%s the cgroup's memory.max and memory.high (systemd: MemoryMax, MemoryHigh) ",
                  d->memory_needed && d->memory_needed <= limit ? "Keep" : "Raise");
    if (d->memory_needed)
        buffer_printf(&d->advice, "%s %" PRIu64 "M", d->memory_needed <= limit ? "at or above" : "to",
                      d->memory_needed / MEBIBYTE);
    else
        buffer_printf(&d->advice, "until the working set fits");
}

static void advise_larger_machine(struct diagnosis *d)
{
    buffer_printf(&d->advice, "Add memory");
    if (d->memory_needed)
        buffer_printf(&d->advice, ", up to %s in all", human_bytes((double)d->memory_needed).text);
    buffer_printf(&d->advice, ", or protect the process's with its cgroup's memory.low (systemd: MemoryLow)");
}

static void advise_more_memory(struct diagnosis *d)
{
    const struct usage_row *usage =
        profile_usage(d->profile, profile_find(d->profile, TABLE_USAGE, &d->finding->process));

    d->memory_needed = roundup(MIN(usage->memory_needed, INT64_MAX), MEBIBYTE);
    if (describe_pressure(d))
        advise_higher_limit(d, usage->memory_limit);
    else
        advise_larger_machine(d);
    if (d->memory_needed)
        buffer_printf(&d->summary,
                      " Going by how soon pages come back, %s in all would spare nine in ten of these reads.",
                      human_bytes((double)d->memory_needed).text);
    buffer_printf(&d->advice, ", or shrink the working set. mlock() keeps the hottest pages in memory.");
    if (d->finding->refaults > d->finding->faults / 2)
        buffer_printf(&d->advice, " First, stop releasing pages that are needed again.");
    buffer_printf(&d->tradeoff, "That memory is taken from the rest of the host.");
    d->saving_ns = d->finding->lost_ns;
}

static void diagnose_thrashing(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It reads file pages that it had in memory before, above all of %s: %s read again.",
                  mapping_name(d), marked(d, human_bytes(d->finding->bytes)).text);
    advise_more_memory(d);
}

static void diagnose_swap(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It needs pages that were swapped out, above all in %s; %s of the faults had to "
                  "read from swap.",
                  mapping_name(d), human_count(whole(d->finding->major)).text);
    advise_more_memory(d);
    buffer_printf(&d->advice,
                  " Writing 0 to the cgroup's memory.swap.max (systemd: MemorySwapMax) forbids swap.");
    buffer_printf(&d->tradeoff, " Without swap, a shortage evicts file pages and then ends in an OOM kill.");
}

const struct rule thrashing_rule = {.id = "thrashing", .least_faults = 8, .diagnose = diagnose_thrashing};
const struct rule swap_rule = {.id = "swap", .least_faults = 8, .diagnose = diagnose_swap};
