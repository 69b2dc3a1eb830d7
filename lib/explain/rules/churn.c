/* allocator-churn: memory that is given back and then needed again. Each manager has its own settings. */
#include "base/clock.h"
#include "environment.h"
#include "model/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define MEBIBYTE (UINT64_C(1) << 20)
#define GLIBC_MMAP_CEILING (32 * MEBIBYTE)
#define JEMALLOC_OVERSIZE (8 * MEBIBYTE)
#define JEMALLOC_LEAST_DECAY_MS 30000
#define MIMALLOC_LEAST_RESERVE (1024 * MEBIBYTE)
#define V8_PAGE_SIZE (256 << 10) /* A larger object gets a mapping of its own. */
#define V8_SEMI_SPACE_MIB 128
#define V8_SEMI_SPACE_FLAG "--max-semi-space-size="
#define DIRECT_BUFFER_CODE "@(Unsafe_@(Set|Free)Memory|java.nio.DirectByteBuffer)*"
#define LARGEST_THRESHOLD (UINT64_C(1) << 46)

/* The share of the cost that is saved, where it is not all: see scripts/bench savings. */
#define SAVED_WITH_MALLOC_FOR_OBJECTS 0.85

/* One round may free many blocks, so the largest release is only a lower bound. */
static uint64_t cycled_bytes(const struct releases *releases)
{
    return MAX(MIN(releases->extent_bytes, releases->bytes), releases->largest_bytes);
}

/* A power of two with room to spare. */
static uint64_t threshold_above(uint64_t bytes)
{
    uint64_t threshold = MEBIBYTE;

    while (threshold < LARGEST_THRESHOLD && threshold / 3 * 2 < bytes)
        threshold *= 2;
    return threshold;
}

static double mean_gap_ns(const struct finding *finding)
{
    return finding->release_gap_ns / MAX(finding->refaults, 1);
}

static void say_what_stays(struct diagnosis *d, const char *more)
{
    if (d->finding->recycled_share)
        buffer_printf(&d->tradeoff, "Freed memory stays resident.%s", more);
    else
        buffer_printf(&d->tradeoff, "Freed memory, here up to %s, stays resident.%s",
                      human_bytes((double)cycled_bytes(&d->finding->releases)).text, more);
}

/* glibc has two names for each parameter. */
struct malloc_parameter {
    const char *variable, *tunable;
    uint64_t value;
};

/* A tunable outweighs its variable, so a process that uses them gets tunables. The list ends with {0}. */
static void suggest_to_glibc(struct diagnosis *d, const struct malloc_parameter *parameters)
{
    AUTO_BUFFER struct buffer tunables = {0};
    struct setting old = setting_of(d, "GLIBC_TUNABLES=");
    bool uses_tunables = false;

    for (const struct malloc_parameter *parameter = parameters; parameter->variable; parameter++) {
        uses_tunables |= strstr(old.value, parameter->tunable) != NULL;
        buffer_printf(&tunables, "%sglibc.malloc.%s=%" PRIu64, tunables.size ? ":" : "", parameter->tunable,
                      parameter->value);
    }
    if (uses_tunables)
        suggest_items(d, "GLIBC_TUNABLES", ':', tunables.data ?: "");
    for (; !uses_tunables && parameters->variable; parameters++) {
        struct word value;

        snprintf(value.text, sizeof(value.text), "%" PRIu64, parameters->value);
        suggest_variable(d, parameters->variable, value.text);
    }
}

static void keep_glibc_memory(struct diagnosis *d)
{
    const struct releases *releases = &d->finding->releases;
    bool is_above_ceiling = releases->largest_unmapped_bytes >= GLIBC_MMAP_CEILING;
    uint64_t mmap = is_above_ceiling ? 0 : MIN(threshold_above(releases->largest_bytes), GLIBC_MMAP_CEILING);
    uint64_t trim = MAX(threshold_above(cycled_bytes(releases)), 2 * mmap);
    uint64_t old_trim = strtoull(setting_of(d, "MALLOC_TRIM_THRESHOLD_=").value, NULL, 0);
    struct malloc_parameter parameters[4] = {
        {"MALLOC_TRIM_THRESHOLD_", "trim_threshold", MAX(trim, old_trim)}};

    buffer_printf(&d->tradeoff,
                  "Up to %s of freed memory stays resident at the top of each arena, and large "
                  "blocks can fragment the heap.",
                  human_bytes((double)parameters[0].value).text);
    if (is_above_ceiling) {
        buffer_printf(&d->advice, " These are above the 32MiB ceiling of glibc's mmap threshold, so turn "
                                  "malloc's use of mmap off, and raise the trim threshold with it.");
        parameters[1] = (struct malloc_parameter){"MALLOC_MMAP_MAX_", "mmap_max", 0};
    } else {
        buffer_printf(&d->advice, " Set both thresholds: either one alone stops glibc from adjusting the "
                                  "other, which is worse than neither.");
        parameters[1] = (struct malloc_parameter){"MALLOC_MMAP_THRESHOLD_", "mmap_threshold", mmap};
    }
    /* Other arenas are chains of 64 MiB heaps, which are unmapped when empty whatever the thresholds. */
    if (is_above_ceiling && d->finding->off_main_thread > d->finding->faults / 2) {
        buffer_printf(&d->advice, " Only the main arena keeps this much, so let every thread use it.");
        buffer_printf(&d->tradeoff, " Threads contend for the one arena's lock.");
        parameters[2] = (struct malloc_parameter){"MALLOC_ARENA_MAX", "arena_max", 1};
    }
    suggest_to_glibc(d, parameters);
}

static void say_no_setting_helps(struct diagnosis *d, const char *instead)
{
    buffer_printf(&d->advice, "%s No setting of %s is known to help here.", instead,
                  manager_title(d->manager));
    say_what_stays(d, "");
}

static bool is_direct_buffer(const struct diagnosis *d)
{
    const struct site *site = &d->finding->site;

    return stack_has(d->profile, site->stack, DIRECT_BUFFER_CODE, NULL) ||
           stack_has(d->profile, profile_release(d->profile, site->release)->stack, DIRECT_BUFFER_CODE, NULL);
}

static void advise_glibc(struct diagnosis *d)
{
    if (is_direct_buffer(d)) {
        d->manager = MANAGER_JVM;
        buffer_printf(&d->summary, " The blocks are the JVM's direct buffers.");
        say_no_setting_helps(d,
                             "Keep direct buffers in a pool and reuse them: each allocateDirect() takes new "
                             "memory, which only a later collection frees.");
        return;
    }
    buffer_printf(&d->advice, "Keep freed blocks in the heap.");
    if (site_runs_through(d, NUMPY_OBJECT)) {
        buffer_printf(&d->summary, " The blocks are NumPy's arrays.");
        buffer_printf(&d->advice, " In the code, NumPy's out= and += spare the temporary arrays altogether.");
    } else if (site_runs_through(d, JVM_OBJECT)) {
        buffer_printf(&d->summary, " This is native code's memory, which the JVM's own flags do not govern.");
    }
    keep_glibc_memory(d);
}

static void advise_cpython(struct diagnosis *d)
{
    buffer_printf(&d->advice,
                  "Have Python take its objects from malloc, and let glibc keep freed blocks. CPython "
                  "unmaps each arena as soon as it is empty, and has no setting against that.");
    suggest_variable(d, "PYTHONMALLOC", "malloc");
    keep_glibc_memory(d);
    buffer_printf(&d->tradeoff, " malloc is slower for small objects, so measure it with `faultctl try`.");
    d->saving_ns *= SAVED_WITH_MALLOC_FOR_OBJECTS;
}

static void advise_jemalloc(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    uint64_t decay_ms = MAX(whole(10 * mean_gap_ns(finding) / SECOND) * 1000, JEMALLOC_LEAST_DECAY_MS);
    struct word kept = human_bytes((double)cycled_bytes(&finding->releases)), decay;

    if (cycled_bytes(&finding->releases) >= JEMALLOC_OVERSIZE) {
        buffer_printf(&d->advice, "Turn jemalloc's purging off: with any finite decay time it purges free "
                                  "runs of 8MiB and more at once.");
        suggest_to_jemalloc(d, "dirty_decay_ms:-1");
        buffer_printf(&d->tradeoff, "Resident memory never falls from its peak; here up to %s is kept.",
                      kept.text);
    } else {
        buffer_printf(&d->advice,
                      "Let jemalloc keep freed pages for longer than the program takes to reuse them.");
        snprintf(decay.text, sizeof(decay.text), "dirty_decay_ms:%" PRIu64, decay_ms);
        suggest_to_jemalloc(d, decay.text);
        buffer_printf(&d->tradeoff, "Freed memory, here up to %s, stays resident for up to %s.", kept.text,
                      human_duration((double)decay_ms * MILLISECOND).text);
    }
}

static void advise_gperftools(struct diagnosis *d)
{
    buffer_printf(&d->advice, "Stop tcmalloc from returning free pages, and remove any frequent call of "
                              "ReleaseFreeMemory().");
    suggest_variable(d, "TCMALLOC_RELEASE_RATE", "0");
    suggest_variable(d, "TCMALLOC_AGGRESSIVE_DECOMMIT", "false");
    say_what_stays(d, " The heap never shrinks from its peak.");
}

/* mimalloc 2.1 renamed its options, and each version ignores the other's. */
static void advise_mimalloc(struct diagnosis *d)
{
    const struct releases *releases = &d->finding->releases;
    struct word reserve;

    if (releases->largest_unmapped_bytes && site_runs_through(d, MIMALLOC_3_0_OBJECT)) {
        say_no_setting_helps(d, "Reuse large buffers: mimalloc 3.0 maps and unmaps each by itself.");
        return;
    }
    buffer_printf(&d->advice, "Stop mimalloc from returning free pages.");
    suggest_variable(d, "MIMALLOC_PURGE_DELAY", "-1");
    suggest_variable(d, "MIMALLOC_ALLOW_DECOMMIT", "0");
    if (releases->largest_unmapped_bytes) {
        buffer_printf(&d->advice,
                      " It unmaps large blocks unless they come from memory that it has reserved.");
        snprintf(reserve.text, sizeof(reserve.text), "%" PRIu64 "MiB",
                 MAX(4 * threshold_above(releases->largest_unmapped_bytes), MIMALLOC_LEAST_RESERVE) /
                     MEBIBYTE);
        suggest_variable(d, "MIMALLOC_RESERVE_OS_MEMORY", reserve.text);
    }
    say_what_stays(d, " The heap never shrinks from its peak.");
}

static void advise_go(struct diagnosis *d)
{
    buffer_printf(&d->advice,
                  "Have the Go runtime release memory with MADV_FREE, which leaves pages in place "
                  "until the kernel needs them. %s",
                  d->manager == MANAGER_GO_FORCED
                      ? "The program calls debug.FreeOSMemory(): calling it less often helps too."
                      : "With GOGC=off and a GOMEMLIMIT above the heap's peak, it keeps them instead.");
    suggest_items(d, "GODEBUG", ',', "madvdontneed=0");
    say_what_stays(d, " With MADV_FREE it counts as RSS until the kernel takes it.");
    d->saving_ns = d->finding->lost_ns; /* The calls go on. */
}

/* It shrinks its heap by mapping over it. */
static void advise_jvm(struct diagnosis *d)
{
    if (profile_release(d->profile, d->finding->site.release)->call != RELEASE_MMAP) {
        say_no_setting_helps(d, "Reuse this memory, which is not the Java heap.");
        return;
    }
    buffer_printf(&d->advice, "Stop the JVM from shrinking its heap after a collection. Setting -Xms to the "
                              "size of -Xmx does the same.");
    suggest_flag(d, "JAVA_TOOL_OPTIONS", "-XX:MaxHeapFreeRatio=100", "-XX:MaxHeapFreeRatio=");
    buffer_printf(&d->tradeoff, "The heap never shrinks from its peak, and its young generation may grow.");
}

static void advise_v8(struct diagnosis *d)
{
    const struct releases *releases = &d->finding->releases;
    uint64_t old_mib = MAX(strtoull(setting_of(d, V8_SEMI_SPACE_FLAG).value, NULL, 10),
                           strtoull(setting_of(d, "NODE_OPTIONS=" V8_SEMI_SPACE_FLAG).value, NULL, 10));
    char flag[64];

    if (releases->bytes / MAX(releases->calls, 1) > V8_PAGE_SIZE * 3 / 2) {
        say_no_setting_helps(d,
                             "Reuse large arrays, or build them in smaller pieces: V8 maps and unmaps each "
                             "object above 128KiB by itself.");
        return;
    }
    buffer_printf(&d->advice, "Give V8 a larger young generation, so that short-lived objects die there and "
                              "their pages are reused.");
    snprintf(flag, sizeof(flag), V8_SEMI_SPACE_FLAG "%" PRIu64, MAX(old_mib, V8_SEMI_SPACE_MIB));
    suggest_flag(d, "NODE_OPTIONS", flag, V8_SEMI_SPACE_FLAG);
    buffer_printf(&d->tradeoff,
                  "Up to %s more stays resident for each isolate. Objects that live long gain "
                  "nothing, so measure it with `faultctl try`.",
                  human_bytes(3.0 * V8_SEMI_SPACE_MIB * MEBIBYTE).text);
}

/* Where the fix is in the program's code. */
static void advise_program(struct diagnosis *d)
{
    static const char *const advice[MANAGER_COUNT] = {
        [MANAGER_UNKNOWN] =
            "Reuse these buffers instead of freeing them. `faultctl run` records every releasing "
            "stack, which shows whether an allocator with settings is behind them.",
        [MANAGER_PROGRAM] =
            "The releasing stack shows no allocator with known settings, so change that code: keep "
            "the memory and reuse it, or release it with madvise(MADV_FREE), which leaves pages "
            "in place until the kernel needs them.",
        [MANAGER_MALLOC_TRIM] =
            "Call malloc_trim() less often, or only when idle. It ignores glibc's thresholds.",
        [MANAGER_TCMALLOC] =
            "Reuse these buffers instead of freeing them. This tcmalloc has no setting in the "
            "environment: the program sets its release rate through MallocExtension.",
    };

    buffer_printf(&d->advice, "%s", advice[d->manager]);
    say_what_stays(d, d->manager == MANAGER_PROGRAM ? " Reused pages are not zeroed." : "");
}

static void describe(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    const struct releases *releases = &finding->releases;
    const struct release_row *release = profile_release(d->profile, finding->site.release);
    const char *title = manager_title(d->manager);

    buffer_printf(&d->summary, "%c%s gives memory back with %s, and ", toupper(title[0]), title + 1,
                  release_word(release->call) ?: "a system call");
    if (finding->recycled_share)
        buffer_printf(&d->summary, "then maps more at other addresses");
    else
        buffer_printf(&d->summary, "it is faulted in again %s later on average",
                      marked(d, human_duration(mean_gap_ns(finding))).text);
    buffer_printf(&d->summary, ": %s zeroed anew. %s %s releasing calls, of up to %s each, %s%s.",
                  marked(d, human_bytes(finding->bytes)).text,
                  /* Only the runs that have samples show their releases. */
                  finding->is_estimate && profile_process(d->profile, finding->process)->stand_in ? "At least"
                                                                                                  : "The",
                  human_count(releases->calls).text, human_bytes((double)releases->largest_bytes).text,
                  releases->time_ns ? "took another " : "were not timed",
                  releases->time_ns ? human_duration((double)releases->time_ns).text : "");
    if (manager_name(d->manager) && !profile_stack(d->profile, release->stack)->caller)
        buffer_printf(&d->summary, " There is no releasing stack, so the allocator is inferred from the "
                                   "libraries loaded.");
}

static void diagnose(struct diagnosis *d)
{
    static void (*const advisers[MANAGER_COUNT])(struct diagnosis *) = {
        [MANAGER_GLIBC] = advise_glibc,
        [MANAGER_JEMALLOC] = advise_jemalloc,
        [MANAGER_JEMALLOC_JE] = advise_jemalloc,
        [MANAGER_JEMALLOC_RUST] = advise_jemalloc,
        [MANAGER_GPERFTOOLS] = advise_gperftools,
        [MANAGER_MIMALLOC] = advise_mimalloc,
        [MANAGER_GO] = advise_go,
        [MANAGER_GO_FORCED] = advise_go,
        [MANAGER_JVM] = advise_jvm,
        [MANAGER_V8] = advise_v8,
        [MANAGER_CPYTHON] = advise_cpython,
    };
    const struct finding *finding = d->finding;
    /* Freeing a page costs less than faulting it in. Any more was a wait for a CPU. */
    double release_ns = MIN(finding->releases.watched_time_ns, finding->lost_ns);

    describe(d);
    d->saving_ns = (finding->lost_ns + release_ns) * (finding->recycled_share ?: 1);
    (advisers[d->manager] ?: advise_program)(d);
}

const struct rule churn_rule = {.id = "allocator-churn", .least_faults = 100, .diagnose = diagnose};
