/* first-touch: new memory that arrives one small page at a time. */
#include "environment.h"

#define LEAST_JVM_SHARE 0.1
#define GLIBC_HUGE_PAGES "glibc.malloc.hugetlb=1"
/* A huge page must fit into what is mapped before its first byte is touched. */
#define GLIBC_LARGE_STEPS "glibc.malloc.top_pad=67108864:glibc.malloc.mmap_threshold=33554432"

/* The share of the faults' time that each fix saves, net of zeroing and freeing. See scripts/bench savings.
 */
#define SAVED_BY_HUGE_PAGES 0.9
#define SAVED_BY_POPULATING 0.4
#define SAVED_WITH_MALLOC_FOR_OBJECTS 0.85

enum huge_pages {
    HUGE_PAGES_ON_REQUEST, /* also where the host's mode was not recorded */
    HUGE_PAGES_UNASKED,
    HUGE_PAGES_OFF,
};

static enum huge_pages huge_pages_of(const struct diagnosis *d)
{
    const char *mode = profile_text(d->profile, host_of(d)->huge_pages) ?: "";

    if (streq(mode, "never") || setting_of(d, SETTING_THP_DISABLED).is_set)
        return HUGE_PAGES_OFF;
    return streq(mode, "always") ? HUGE_PAGES_UNASKED : HUGE_PAGES_ON_REQUEST;
}

/* An operator tunes a JVM by its own flags, so its heap need not be the largest part. */
static enum manager main_manager(const struct finding *finding)
{
    enum manager most = MANAGER_UNKNOWN;

    if (finding->touches[MANAGER_JVM].faults >= LEAST_JVM_SHARE * finding->faults)
        return MANAGER_JVM;
    for (enum manager manager = 0; manager < MANAGER_COUNT; manager++)
        most = finding->touches[manager].faults > finding->touches[most].faults ? manager : most;
    return most;
}

static void describe(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    const struct touches *touches = &finding->touches[d->manager];

    buffer_printf(&d->summary,
                  "It touches %s of new memory one page at a time, above all in %s; %s%.0f%% of the "
                  "faults are next to the one before.",
                  marked(d, human_bytes(finding->bytes)).text, mapping_name(d), estimate_sign(d),
                  100 * finding->sequential / finding->faults);
    if (manager_name(d->manager))
        buffer_printf(&d->summary, " %s%.0f%% of that memory %s to %s.", estimate_sign(d),
                      100 * touches->faults / finding->faults,
                      touches->inferred > touches->faults / 2
                          ? "seems, by the code that touches it, to belong"
                          : "belongs",
                      manager_title(d->manager));
    if (setting_of(d, SETTING_THP_DISABLED).is_set)
        buffer_printf(&d->summary,
                      " It has turned huge pages off, or inherited that, with prctl(PR_SET_THP_DISABLE).");
    else if (huge_pages_of(d) == HUGE_PAGES_OFF)
        buffer_printf(&d->summary, " The host has huge pages turned off.");
    else if (huge_pages_of(d) == HUGE_PAGES_UNASKED)
        buffer_printf(&d->summary,
                      " The host gives huge pages unasked, so this memory is opted out or mapped in "
                      "small steps, or none were free.");
}

static void advise_program(struct diagnosis *d)
{
    bool can_ask = huge_pages_of(d) == HUGE_PAGES_ON_REQUEST;

    buffer_printf(&d->advice, "%s with MAP_POPULATE or madvise(MADV_POPULATE_WRITE)%s.",
                  is_sequential(d->finding) ? "Populate the memory in one call"
                                            : "If most of the region ends up used, populate it in one call",
                  can_ask ? ", or save more with huge pages, by madvise(MADV_HUGEPAGE)" : "");
    buffer_printf(&d->tradeoff,
                  "The pages still have to be zeroed, and become resident even if never used. "
                  "Populating stalls one call%s.",
                  can_ask ? "; a huge page can stall on compaction" : "");
    d->saving_ns = d->finding->lost_ns * (can_ask ? SAVED_BY_HUGE_PAGES : SAVED_BY_POPULATING);
}

static void say_no_setting_helps(struct diagnosis *d, const char *reason)
{
    buffer_printf(&d->advice,
                  "No setting of %s is known to help here%s. Only using less memory spares these faults.",
                  manager_title(d->manager), reason);
    buffer_printf(&d->tradeoff, "A change to the code.");
}

static void say_huge_pages_help(struct diagnosis *d, const char *advice)
{
    const struct finding *finding = d->finding;

    buffer_printf(&d->advice, "%s", advice);
    buffer_printf(&d->tradeoff,
                  "Memory becomes resident a whole huge page at a time, even if little of it is used, "
                  "and a huge page can stall on compaction.");
    d->saving_ns =
        finding->lost_ns * finding->touches[d->manager].faults / finding->faults * SAVED_BY_HUGE_PAGES;
}

/* Those versions compare the host's mode, which they read onto the stack, without ending it with a NUL. */
static void suggest_asking_glibc(struct diagnosis *d, const char *tunables)
{
    suggest_items(d, "GLIBC_TUNABLES", ':', tunables);
    buffer_printf(&d->tradeoff, " Some versions of glibc, such as 2.36, ignore it in some runs.");
}

static void advise_glibc(struct diagnosis *d)
{
    const struct touches *touches = &d->finding->touches[MANAGER_GLIBC];
    bool needs_steps = touches->in_large < touches->faults / 2;

    if (huge_pages_of(d) == HUGE_PAGES_UNASKED) {
        say_huge_pages_help(d, "Have malloc grow its heaps in steps that are large enough for huge pages.");
        suggest_items(d, "GLIBC_TUNABLES", ':', GLIBC_LARGE_STEPS);
    } else if (site_runs_through(d, NUMPY_OBJECT) &&
               streq(setting_of(d, "NUMPY_MADVISE_HUGEPAGE=").value, "0")) {
        say_huge_pages_help(d, "Let NumPy ask for huge pages for its large arrays, as it does by default.");
        suggest_variable(d, "NUMPY_MADVISE_HUGEPAGE", "1");
    } else {
        say_huge_pages_help(d, "Have malloc ask for huge pages, which glibc can from version 2.35.");
        suggest_asking_glibc(d, needs_steps ? GLIBC_HUGE_PAGES ":" GLIBC_LARGE_STEPS : GLIBC_HUGE_PAGES);
    }
}

static void advise_cpython(struct diagnosis *d)
{
    say_huge_pages_help(
        d, "Have Python take its objects from malloc, and glibc put them on huge pages. CPython's "
           "own arenas are too small for one.");
    suggest_variable(d, "PYTHONMALLOC", "malloc");
    if (huge_pages_of(d) == HUGE_PAGES_UNASKED)
        suggest_items(d, "GLIBC_TUNABLES", ':', GLIBC_LARGE_STEPS);
    else
        suggest_asking_glibc(d, GLIBC_HUGE_PAGES);
    buffer_printf(&d->tradeoff, " malloc is slower for small objects, so measure it with `faultctl try`.");
    d->saving_ns *= SAVED_WITH_MALLOC_FOR_OBJECTS;
}

/* For those whose only setting is to ask for huge pages, on a host that waits to be asked. */
static void advise_asking(struct diagnosis *d)
{
    if (d->manager == MANAGER_JVM) {
        say_huge_pages_help(d, "Have the JVM put its heap on huge pages.");
        suggest_flag(d, "JAVA_TOOL_OPTIONS", "-XX:+UseTransparentHugePages", "-XX:-UseTransparentHugePages");
    } else if (d->manager == MANAGER_MIMALLOC) {
        say_huge_pages_help(d, "Have mimalloc ask for huge pages.");
        suggest_variable(d, "MIMALLOC_LARGE_OS_PAGES", "1");
    } else if (d->manager == MANAGER_GO) {
        say_huge_pages_help(
            d, "Have the host give huge pages unasked, since Go has no setting that asks for them. "
               "In the code, make slices at their final size, so that they do not grow by copying.");
        buffer_printf(&d->settings, "echo always > " HUGE_PAGE_FOLDER "enabled");
        buffer_printf(&d->tradeoff, " The setting holds for the whole host.");
    } else {
        say_huge_pages_help(d, "Have jemalloc ask for huge pages.");
        suggest_to_jemalloc(d, "thp:always");
    }
}

static void diagnose(struct diagnosis *d)
{
    enum manager manager = d->manager = main_manager(d->finding);
    enum huge_pages huge_pages = huge_pages_of(d);

    describe(d);
    if (!manager_name(manager))
        advise_program(d);
    else if (manager == MANAGER_V8 || manager == MANAGER_GPERFTOOLS || manager == MANAGER_TCMALLOC ||
             stack_has(d->profile, d->finding->site.origin, NULL, MIMALLOC_3_0_OBJECT))
        say_no_setting_helps(d, "");
    else if (huge_pages == HUGE_PAGES_OFF)
        say_no_setting_helps(d, " while huge pages are off");
    else if (manager == MANAGER_GLIBC && site_runs_through(d, JVM_OBJECT)) {
        d->manager = MANAGER_JVM;
        say_no_setting_helps(d, ": this is native memory, such as direct buffers, outside its heap");
    } else if (manager == MANAGER_GLIBC)
        advise_glibc(d);
    else if (manager == MANAGER_CPYTHON)
        advise_cpython(d);
    else if (huge_pages == HUGE_PAGES_UNASKED)
        say_no_setting_helps(d, ", since the host gives huge pages already");
    else
        advise_asking(d);
}

const struct rule first_touch_rule = {
    .id = "first-touch", .least_faults = 4000, .can_be_warm_up = true, .diagnose = diagnose};
