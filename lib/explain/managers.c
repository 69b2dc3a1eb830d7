/* Tells from stacks who manages memory, however it was linked. */
#include "managers.h"

#include "base/text.h"
#include "query/frames.h"

#include <fnmatch.h>

#define FRAMES_TO_READ 48
#define GLIBC "@(libc.so.6|libc-2.*)"
#define V8_FUNCTION "@(v8::|Builtins_)*"
#define V8_OBJECT "@(libnode|libv8)*"
#define SMALLEST_CPYTHON_ARENA (256 << 10) /* Its other mappings hold frames, and have no setting. */

static const struct {
    const char *name, *title;
} managers[MANAGER_COUNT] = {
    [MANAGER_UNKNOWN] = {NULL, "the program"},
    [MANAGER_PROGRAM] = {NULL, "the program"},
    [MANAGER_GLIBC] = {"glibc", "the glibc allocator"},
    [MANAGER_MALLOC_TRIM] = {"glibc", "the glibc allocator"},
    [MANAGER_JEMALLOC] = {"jemalloc", "the jemalloc allocator"},
    [MANAGER_JEMALLOC_JE] = {"jemalloc", "the jemalloc allocator"},
    [MANAGER_JEMALLOC_RUST] = {"jemalloc", "the jemalloc allocator"},
    [MANAGER_GPERFTOOLS] = {"tcmalloc", "the tcmalloc allocator"},
    [MANAGER_TCMALLOC] = {"tcmalloc", "the tcmalloc allocator"},
    [MANAGER_MIMALLOC] = {"mimalloc", "the mimalloc allocator"},
    [MANAGER_GO] = {"go", "the Go runtime"},
    [MANAGER_GO_FORCED] = {"go", "the Go runtime"},
    [MANAGER_JVM] = {"jvm", "the JVM"},
    [MANAGER_V8] = {"v8", "the V8 engine"},
    [MANAGER_CPYTHON] = {"cpython", "the CPython object allocator"},
};

/* The first pattern that matches any frame wins. NULL matches everything. */
static const struct signature {
    const char *function;
    const char *object;
    enum manager manager;
} signatures[] = {
    {"runtime*debug?[fF]reeOSMemory*", NULL, MANAGER_GO_FORCED},
    {"runtime.@(sysUnused|sysFree|madvise|munmap|sysMap|sysAlloc|sysReserve|mmap)*", NULL, MANAGER_GO},
    {"_rjem_*", NULL, MANAGER_JEMALLOC_RUST},
    {NULL, "libjemalloc*", MANAGER_JEMALLOC},
    /* Every build's inner functions start with je_, but only a prefixed build's public ones. */
    {"je_@(malloc|calloc|realloc|free|free_with_usize|mallctl|mallocx|rallocx|dallocx|sdallocx)", NULL,
     MANAGER_JEMALLOC_JE},
    {"je_@(pages|extent|ehooks|arena|pac|pa)_*", NULL, MANAGER_JEMALLOC},
    {"*tcmalloc::tcmalloc_internal::*", NULL, MANAGER_TCMALLOC},
    {"@(TCMalloc_System|tcmalloc::)*", NULL, MANAGER_GPERFTOOLS},
    {NULL, "libtcmalloc*", MANAGER_GPERFTOOLS},
    {"?(_)mi_@(os|prim|unix|arena|segment|malloc)_*", NULL, MANAGER_MIMALLOC},
    {NULL, "libmimalloc*", MANAGER_MIMALLOC},
    {"@(?(__)malloc_trim|mtrim)", NULL, MANAGER_MALLOC_TRIM},
    {"@(_int_free*|_int_realloc|systrim*|heap_trim|munmap_chunk|mremap_chunk|?(__GI_)__libc_free)", NULL,
     MANAGER_GLIBC},
    {"@(sysmalloc*|_int_malloc|?(alloc_)new_heap)", NULL, MANAGER_GLIBC},
    {"?(__libc_)@(free|cfree|realloc|malloc|calloc|?(posix_)memalign|aligned_alloc)", GLIBC, MANAGER_GLIBC},
};

static bool matches(const char *pattern, const char *text)
{
    return !pattern || (text && fnmatch(pattern, text, FNM_EXTMATCH) == 0);
}

static bool frame_matches(const struct profile *profile, const struct shown_frame *frame,
                          const char *function, const char *object)
{
    return matches(object, path_basename(profile_text(profile, frame->object) ?: "")) &&
           matches(function, profile_text(profile, frame->function));
}

bool stack_has(struct profile *profile, uint32_t stack, const char *function, const char *object)
{
    struct frame_walk walk = frame_walk_start(profile, stack, 0);
    struct shown_frame frame;

    for (int depth = 0; depth < FRAMES_TO_READ && frame_walk_next(&walk, &frame); depth++)
        if (frame_matches(profile, &frame, function, object))
            return true;
    return false;
}

static enum manager allocator_in_stack(struct profile *profile, uint32_t stack)
{
    for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
        if (stack_has(profile, stack, signatures[i].function, signatures[i].object))
            return signatures[i].manager;
    return MANAGER_UNKNOWN;
}

static enum manager loaded_allocator(const struct profile *profile, uint32_t process)
{
    const char *name = profile_text(profile, profile_process(profile, process)->allocator) ?: "";

    for (enum manager manager = 0; manager < MANAGER_COUNT; manager++)
        if (streq(manager_name(manager) ?: "?", name))
            return manager;
    return MANAGER_UNKNOWN;
}

/* Where free() ends in a tail call, a stripped glibc shows only nameless frames above the system call. */
static bool calls_nameless_glibc(struct profile *profile, uint32_t stack)
{
    struct frame_walk walk = frame_walk_start(profile, profile_stack(profile, stack)->caller, 0);
    struct shown_frame frame;
    bool nameless = false;

    while (frame_walk_next(&walk, &frame)) {
        if (!frame_matches(profile, &frame, NULL, GLIBC))
            return nameless;
        nameless = strstr(profile_text(profile, frame.function) ?: "", "+0x");
    }
    return false;
}

/*
 * Without a stack there are only the call and the libraries loaded. Nearly every program loads glibc, so that
 * counts only for brk, which hardly anything but malloc calls. The other allocators release with madvise.
 */
static enum manager infer_releaser(const struct profile *profile, const struct release_row *release)
{
    enum manager loaded = loaded_allocator(profile, release->process);

    return release->call == RELEASE_BRK || (release->call == RELEASE_MADVISE && loaded != MANAGER_GLIBC)
               ? loaded
               : MANAGER_UNKNOWN;
}

/* A runtime is further up the stacks of all its libraries, so only the caller of the system call counts. */
static enum manager direct_caller(struct profile *profile, uint32_t stack, uint64_t size)
{
    uint32_t caller = profile_stack(profile, stack)->caller;
    struct shown_frame frame = frame_innermost(profile, profile_stack(profile, caller)->frame);

    if (frame_matches(profile, &frame, NULL, JVM_OBJECT))
        return MANAGER_JVM;
    if (frame_matches(profile, &frame, V8_FUNCTION, NULL) || frame_matches(profile, &frame, NULL, V8_OBJECT))
        return MANAGER_V8;
    if (frame_matches(profile, &frame, NULL, CPYTHON_OBJECT) &&
        !frame_matches(profile, &frame, "*mmap_object*", NULL) && size >= SMALLEST_CPYTHON_ARENA)
        return MANAGER_CPYTHON;
    return MANAGER_PROGRAM;
}

/* For a system call on `size` bytes. */
static enum manager manager_of_call(struct profile *profile, uint32_t stack, uint64_t size)
{
    enum manager allocator = allocator_in_stack(profile, stack);

    if (allocator || !profile_stack(profile, stack)->caller)
        return allocator;
    return calls_nameless_glibc(profile, stack) ? MANAGER_GLIBC : direct_caller(profile, stack, size);
}

enum manager manager_of_release(struct profile *profile, const struct release_row *release)
{
    enum manager manager = manager_of_call(profile, release->stack, release->largest_bytes);

    if (manager == MANAGER_PROGRAM && release->call == RELEASE_BRK &&
        !profile_stack(profile, release->stack)->complete)
        manager = MANAGER_UNKNOWN;
    return manager ?: infer_releaser(profile, release);
}

enum manager manager_of_mapping(struct profile *profile, const struct mapping_row *mapping)
{
    const char *name = profile_text(profile, mapping->name) ?: "";

    if (streq(name, "[heap]"))
        return allocator_in_stack(profile, mapping->origin) ?: loaded_allocator(profile, mapping->process);
    if (*name && !starts_with(name, "[anon"))
        return MANAGER_PROGRAM;
    return manager_of_call(profile, mapping->origin, mapping->first_size);
}

/* Nearly every program loads glibc, so only its frames count. */
enum manager infer_manager(struct profile *profile, const struct fault_row *fault)
{
    enum manager loaded = loaded_allocator(profile, profile_thread(profile, fault->thread)->process);
    enum manager allocator = allocator_in_stack(profile, fault->stack);
    struct shown_frame innermost = frame_innermost(profile, fault->frame);

    if (allocator)
        return allocator;
    if (stack_has(profile, fault->stack, "runtime.@(goexit|mstart|mallocgc|systemstack)*", NULL))
        return MANAGER_GO;
    if (stack_has(profile, fault->stack, "Unsafe_@(Set|Copy)Memory*", JVM_OBJECT))
        return loaded;
    if (stack_has(profile, fault->stack, NULL, JVM_OBJECT))
        return MANAGER_JVM;
    if (stack_has(profile, fault->stack, V8_FUNCTION, NULL) ||
        stack_has(profile, fault->stack, NULL, V8_OBJECT))
        return MANAGER_V8;
    if (frame_matches(profile, &innermost, NULL, CPYTHON_OBJECT))
        return MANAGER_CPYTHON;
    return loaded == MANAGER_GLIBC ? MANAGER_UNKNOWN : loaded;
}

const char *manager_name(enum manager manager)
{
    return managers[manager].name;
}

const char *manager_title(enum manager manager)
{
    return managers[manager].title;
}
