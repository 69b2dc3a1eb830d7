/* allocator-churn in words, with each allocator's own settings, sized from the releases seen. */
#include "base/clock.h"
#include "model/words.h"
#include "rule.h"

#include <inttypes.h>

#define MEBIBYTE (UINT64_C(1) << 20)
#define GLIBC_MMAP_CEILING (32 * MEBIBYTE)
#define JEMALLOC_OVERSIZE (8 * MEBIBYTE)
#define JEMALLOC_LEAST_DECAY_MS 30000
#define LARGEST_SETTING (UINT64_C(1) << 46)

/* One round may free many blocks, so the largest release is only a lower bound. */
static uint64_t cycled_bytes(const struct releases *releases)
{
    return MAX(MIN(releases->extent_bytes, releases->bytes), releases->largest_bytes);
}

/* A power of two with room to spare. */
static uint64_t threshold_above(uint64_t bytes)
{
    uint64_t threshold = MEBIBYTE;

    while (threshold < LARGEST_SETTING && threshold / 3 * 2 < bytes)
        threshold *= 2;
    return threshold;
}

static double mean_gap_ns(const struct finding *finding)
{
    return finding->release_gap_ns / MAX(finding->refaults, 1);
}

static void advise_glibc(struct diagnosis *d)
{
    const struct releases *releases = &d->finding->releases;
    uint64_t trim = threshold_above(cycled_bytes(releases));

    if (releases->largest_unmapped_bytes >= GLIBC_MMAP_CEILING) {
        buffer_printf(&d->advice,
                      "Keep freed blocks in the heap. These are above the 32MiB ceiling of glibc's "
                      "mmap threshold, so turn malloc's use of mmap off, and raise the trim "
                      "threshold with it.");
        buffer_printf(&d->settings, "MALLOC_TRIM_THRESHOLD_=%" PRIu64 " MALLOC_MMAP_MAX_=0", trim);
    } else {
        uint64_t mmap = MIN(threshold_above(releases->largest_bytes), GLIBC_MMAP_CEILING);

        trim = MAX(trim, 2 * mmap);
        buffer_printf(&d->advice,
                      "Keep freed blocks in the heap. Set both thresholds: either one alone stops "
                      "glibc from adjusting the other, which is worse than neither.");
        buffer_printf(&d->settings, "MALLOC_TRIM_THRESHOLD_=%" PRIu64 " MALLOC_MMAP_THRESHOLD_=%" PRIu64,
                      trim, mmap);
    }
    buffer_printf(&d->tradeoff,
                  "Up to %s of freed memory stays resident at the top of each arena, and large "
                  "blocks can fragment the heap.",
                  human_bytes((double)trim).text);
    /* Other arenas are chains of 64 MiB heaps, which are unmapped when empty whatever the thresholds. */
    if (d->finding->off_main_thread > d->finding->faults / 2 &&
        releases->largest_unmapped_bytes >= GLIBC_MMAP_CEILING) {
        buffer_printf(&d->advice, " Only the main arena keeps this much, so let every thread use it.");
        buffer_printf(&d->settings, " MALLOC_ARENA_MAX=1");
        buffer_printf(&d->tradeoff, " Threads contend for the one arena's lock.");
    }
}

static void advise_jemalloc(struct diagnosis *d)
{
    static const char *const prefixes[RELEASER_COUNT] = {
        [RELEASER_JEMALLOC_JE] = "JE_", [RELEASER_JEMALLOC_RUST] = "_RJEM_"};
    const struct finding *finding = d->finding;
    uint64_t decay_ms = MAX(whole(10 * mean_gap_ns(finding) / SECOND) * 1000, JEMALLOC_LEAST_DECAY_MS);
    struct word kept = human_bytes((double)cycled_bytes(&finding->releases));

    buffer_printf(&d->settings, "%sMALLOC_CONF=dirty_decay_ms:", prefixes[finding->releaser] ?: "");
    if (cycled_bytes(&finding->releases) >= JEMALLOC_OVERSIZE) {
        buffer_printf(&d->advice, "Turn jemalloc's purging off: with any finite decay time it purges free "
                                  "runs of 8MiB and more at once.");
        buffer_printf(&d->settings, "-1");
        buffer_printf(&d->tradeoff, "Resident memory never falls from its peak; here up to %s is kept.",
                      kept.text);
    } else {
        buffer_printf(&d->advice,
                      "Let jemalloc keep freed pages for longer than the program takes to reuse them.");
        buffer_printf(&d->settings, "%" PRIu64, decay_ms);
        buffer_printf(&d->tradeoff, "Freed memory, here up to %s, stays resident for up to %s.", kept.text,
                      human_duration((double)decay_ms * MILLISECOND).text);
    }
}

static const struct remedy {
    const char *advice, *settings;
    const char *tradeoff; /* follows what stays resident */
} remedies[RELEASER_COUNT] = {
    [RELEASER_UNKNOWN] =
        {"Reuse these buffers instead of freeing them. `faultctl run` records every releasing stack, "
         "which shows whether an allocator with settings is behind them.",
         "", ""},
    [RELEASER_PROGRAM] =
        {"The releasing stack shows no allocator with known settings, so change that code: keep "
         "the memory and reuse it, or release it with madvise(MADV_FREE), which leaves pages "
         "in place until the kernel needs them.",
         "", " Reused pages are not zeroed."},
    [RELEASER_MALLOC_TRIM] =
        {"The program calls malloc_trim(), which ignores glibc's thresholds. Call it less "
         "often, or only when idle.",
         "", ""},
    [RELEASER_GPERFTOOLS] = {"Stop tcmalloc from returning free pages, and remove any frequent call of "
                             "ReleaseFreeMemory().",
                             "TCMALLOC_RELEASE_RATE=0 TCMALLOC_AGGRESSIVE_DECOMMIT=false",
                             " The heap never shrinks from its peak."},
    [RELEASER_TCMALLOC] =
        {"Lower the rate given to tcmalloc::MallocExtension::SetBackgroundReleaseRate(), or "
         "call ReleaseMemoryToSystem() less often.",
         "", ""},
    [RELEASER_GO] =
        {"Reuse buffers (sync.Pool), or raise GOGC and GOMEMLIMIT so that the scavenger keeps them. "
         "Or have it use MADV_FREE, which leaves pages in place until the kernel needs them.",
         "GODEBUG=madvdontneed=0", " With MADV_FREE it counts as RSS until the kernel takes it."},
    [RELEASER_GO_FORCED] = {"The program calls debug.FreeOSMemory(): call it less often. Or have the runtime "
                            "use MADV_FREE, which leaves pages in place until the kernel needs them.",
                            "GODEBUG=madvdontneed=0",
                            " With MADV_FREE it counts as RSS until the kernel takes it."},
};

static void advise(struct diagnosis *d)
{
    const struct remedy *remedy = &remedies[d->finding->releaser];

    if (d->finding->releaser == RELEASER_GLIBC) {
        advise_glibc(d);
    } else if (!remedy->advice) {
        advise_jemalloc(d);
    } else {
        buffer_printf(&d->advice, "%s", remedy->advice);
        buffer_printf(&d->settings, "%s", remedy->settings);
        buffer_printf(&d->tradeoff, "Freed memory, here up to %s, stays resident.%s",
                      human_bytes((double)cycled_bytes(&d->finding->releases)).text, remedy->tradeoff);
    }
}

static void diagnose(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    const struct releases *releases = &finding->releases;
    const struct release_row *release = profile_release(d->profile, finding->site.release);
    const char *allocator = releaser_allocator(finding->releaser);

    buffer_printf(
        &d->summary,
        "The %s%s gives memory back with %s, and it is faulted in again %s later on average: %s zeroed "
        "anew. %s %s releasing calls, of up to %s each, %s%s.",
        allocator ?: "program", allocator ? " allocator" : "", release_word(release->call) ?: "a system call",
        marked(d, human_duration(mean_gap_ns(finding))).text, marked(d, human_bytes(finding->bytes)).text,
        /* Only the runs that have samples show their releases. */
        finding->is_estimate && profile_process(d->profile, finding->process)->stand_in ? "At least" : "The",
        human_count(releases->calls).text, human_bytes((double)releases->largest_bytes).text,
        releases->time_ns ? "took another " : "were not timed",
        releases->time_ns ? human_duration((double)releases->time_ns).text : "");
    if (allocator && !profile_stack(d->profile, release->stack)->caller)
        buffer_printf(&d->summary, " There is no releasing stack, so the allocator is inferred from the "
                                   "libraries loaded.");
    advise(d);
    d->saving_ns = finding->lost_ns + (double)releases->time_ns;
}

const struct rule churn_rule = {.id = "allocator-churn", .least_faults = 100, .diagnose = diagnose};
