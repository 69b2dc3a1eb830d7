/* Tells from a releasing stack which allocator gave the pages back, however it was linked. */
#include "base/text.h"
#include "finding.h"
#include "query/frames.h"

#include <fnmatch.h>

#define FRAMES_TO_READ 48
#define GLIBC "@(libc.so.6|libc-2.*)"

/* The first pattern that matches any frame wins. NULL matches everything. */
static const struct signature {
    const char *function;
    const char *object;
    enum releaser releaser;
} signatures[] = {
    {"runtime*debug?[fF]reeOSMemory*", NULL, RELEASER_GO_FORCED},
    {"runtime.@(sysUnused|sysFree|madvise|munmap)*", NULL, RELEASER_GO},
    {"_rjem_*", NULL, RELEASER_JEMALLOC_RUST},
    {NULL, "libjemalloc*", RELEASER_JEMALLOC},
    /* Every build's inner functions start with je_, but only a prefixed build's public ones. */
    {"je_@(malloc|calloc|realloc|free|free_with_usize|mallctl|mallocx|rallocx|dallocx|sdallocx)", NULL,
     RELEASER_JEMALLOC_JE},
    {"je_@(pages|extent|ehooks|arena|pac|pa)_*", NULL, RELEASER_JEMALLOC},
    {"*tcmalloc::tcmalloc_internal::*", NULL, RELEASER_TCMALLOC},
    {"@(TCMalloc_System|tcmalloc::)*", NULL, RELEASER_GPERFTOOLS},
    {NULL, "libtcmalloc*", RELEASER_GPERFTOOLS},
    {"@(?(__)malloc_trim|mtrim)", NULL, RELEASER_MALLOC_TRIM},
    {"@(_int_free*|_int_realloc|systrim*|heap_trim|munmap_chunk|mremap_chunk|?(__GI_)__libc_free)", NULL,
     RELEASER_GLIBC},
    {"?(__libc_)@(free|cfree|realloc)", GLIBC, RELEASER_GLIBC},
};

static bool matches(const char *pattern, const char *text)
{
    return !pattern || (text && fnmatch(pattern, text, FNM_EXTMATCH) == 0);
}

/* The index of the first signature before `best` that the frame matches, else `best`. */
static size_t match_frame(const struct profile *profile, const struct shown_frame *frame, size_t best)
{
    const char *object = path_basename(profile_text(profile, frame->object) ?: "");

    for (size_t i = 0; i < best; i++)
        if (matches(signatures[i].object, object) &&
            matches(signatures[i].function, profile_text(profile, frame->function)))
            return i;
    return best;
}

static enum releaser loaded_allocator(const struct profile *profile, uint32_t process)
{
    const char *name = profile_text(profile, profile_process(profile, process)->allocator) ?: "";

    for (enum releaser releaser = 0; releaser < RELEASER_COUNT; releaser++)
        if (streq(releaser_allocator(releaser) ?: "?", name))
            return releaser;
    return RELEASER_UNKNOWN;
}

/* Where free() ends in a tail call, a stripped glibc shows only nameless frames above the system call. */
static bool calls_nameless_glibc(struct profile *profile, uint32_t stack)
{
    struct frame_walk walk = frame_walk_start(profile, profile_stack(profile, stack)->caller, 0);
    struct shown_frame frame;
    bool nameless = false;

    while (frame_walk_next(&walk, &frame)) {
        if (!matches(GLIBC, path_basename(profile_text(profile, frame.object) ?: "")))
            return nameless;
        nameless = strstr(profile_text(profile, frame.function) ?: "", "+0x");
    }
    return false;
}

/*
 * Without a stack there are only the call and the libraries loaded. Nearly every program loads glibc, so that
 * counts only for brk, which hardly anything but malloc calls. The other allocators release with madvise.
 */
static enum releaser infer_releaser(const struct profile *profile, const struct release_row *release)
{
    enum releaser loaded = loaded_allocator(profile, release->process);

    return release->call == RELEASE_BRK || (release->call == RELEASE_MADVISE && loaded != RELEASER_GLIBC)
               ? loaded
               : RELEASER_UNKNOWN;
}

bool is_from_glibc_malloc(struct profile *profile, const struct mapping_row *mapping)
{
    struct frame_walk walk = frame_walk_start(profile, mapping->origin, 0);
    struct shown_frame frame;

    if (loaded_allocator(profile, mapping->process) != RELEASER_GLIBC)
        return false;
    if (streq(profile_text(profile, mapping->name) ?: "", "[heap]"))
        return true;
    for (int depth = 0; depth < FRAMES_TO_READ && frame_walk_next(&walk, &frame); depth++)
        if (matches(GLIBC, path_basename(profile_text(profile, frame.object) ?: "")) &&
            matches("*@(malloc|calloc|realloc|memalign|aligned_alloc)*",
                    profile_text(profile, frame.function)))
            return true;
    return calls_nameless_glibc(profile, mapping->origin);
}

enum releaser releaser_of(struct profile *profile, const struct release_row *release)
{
    struct frame_walk walk = frame_walk_start(profile, release->stack, 0);
    struct shown_frame frame;
    size_t best = ARRAY_SIZE(signatures);

    for (int depth = 0; depth < FRAMES_TO_READ && frame_walk_next(&walk, &frame); depth++)
        best = match_frame(profile, &frame, best);
    if (best < ARRAY_SIZE(signatures))
        return signatures[best].releaser;
    if (calls_nameless_glibc(profile, release->stack))
        return RELEASER_GLIBC;

    const struct stack_row *stack = profile_stack(profile, release->stack);
    if (!stack->caller || (release->call == RELEASE_BRK && !stack->complete))
        return infer_releaser(profile, release);
    return RELEASER_PROGRAM;
}

const char *releaser_allocator(enum releaser releaser)
{
    static const char *const names[RELEASER_COUNT] = {
        [RELEASER_GLIBC] = "glibc",
        [RELEASER_MALLOC_TRIM] = "glibc",
        [RELEASER_JEMALLOC] = "jemalloc",
        [RELEASER_JEMALLOC_JE] = "jemalloc",
        [RELEASER_JEMALLOC_RUST] = "jemalloc",
        [RELEASER_GPERFTOOLS] = "tcmalloc",
        [RELEASER_TCMALLOC] = "tcmalloc",
        [RELEASER_GO] = "go",
        [RELEASER_GO_FORCED] = "go",
    };

    return names[releaser];
}
