#include "query/reuse.h"

#include "base/table.h"
#include "base/text.h"
#include "query/frames.h"
#include "runtime.h"

#include <errno.h>

#define GLIBC_ARENA_BYTES (UINT64_C(64) << 20) /* and its alignment */
#define PYTHON_ARENA_BYTES (UINT64_C(1) << 20)
#define OLD_PYTHON_ARENA_BYTES (UINT64_C(256) << 10)

enum maker {
    MAKER_UNKNOWN = 1,
    MAKER_PROGRAM,
    MAKER_LIBC, /* which gives a large block a mapping of its own, and small ones an arena */
    MAKER_PYTHON,
    MAKER_ALLOCATOR,
};

struct origin {
    uint32_t process, stack;
    /* end of key */
    uint8_t maker; /* enum maker */
    bool has_arena;
};

/* The faults of one process at one stack, or at one instruction, in anonymous mappings. */
struct votes {
    uint32_t process, frame, stack;
    /* end of key */
    uint64_t pooled, single;
};

struct reuse {
    struct profile *profile;
    struct table *votes;
};

static bool is_call_wrapper(const char *function)
{
    return strstr(function, "mmap") || strstr(function, "mremap") || streq(function, "syscall");
}

static enum maker find_maker(struct profile *profile, uint32_t stack)
{
    struct frame_walk walk = frame_walk_start(profile, stack, 0);
    struct shown_frame shown;

    for (bool is_first = true; frame_walk_next(&walk, &shown); is_first = false) {
        const char *function = profile_text(profile, shown.function) ?: "";
        const char *object = path_basename(profile_text(profile, shown.object) ?: "");
        bool in_libc = starts_with(object, "libc.so") || starts_with(object, "libc-2.");

        if (is_call_wrapper(function) && (is_first || in_libc) && !strstr(function, "malloc"))
            continue;
        if (in_libc || strstr(function, "sysmalloc") || strstr(function, "new_heap"))
            return MAKER_LIBC;
        if (starts_with(object, "python") || starts_with(object, "libpython"))
            return MAKER_PYTHON;
        return is_runtime_object(object) || is_runtime_function(function) || starts_with(function, "v8::") ||
                       starts_with(object, "libjvm") || starts_with(object, "libnode") ||
                       streq(object, "node")
                   ? MAKER_ALLOCATOR
                   : MAKER_PROGRAM;
    }
    return MAKER_UNKNOWN;
}

static bool has_pooling_allocator(const struct profile *profile, uint32_t process)
{
    const char *allocator = profile_text(profile, profile_process(profile, process)->allocator);

    return allocator && !streq(allocator, "glibc");
}

static bool is_named(const struct profile *profile, uint32_t mapping, const char *name)
{
    return streq(profile_text(profile, profile_mapping(profile, mapping)->name) ?: "", name);
}

static int judge_origins(struct profile *profile, struct table *origins)
{
    PROFILE_FOREACH (profile, TABLE_MAPPINGS, id) {
        const struct mapping_row *mapping = profile_mapping(profile, id);

        if (!is_named(profile, id, "[anon]"))
            continue;

        struct origin *origin =
            table_upsert(origins, &(struct origin){.process = mapping->process, .stack = mapping->origin});
        if (!origin)
            return -ENOMEM;
        origin->maker = origin->maker ?: find_maker(profile, mapping->origin);
        /* An arena starts with a small part that can be written. A large block may be aligned by chance. */
        origin->has_arena |= mapping->anchor && mapping->anchor % GLIBC_ARENA_BYTES == 0 &&
                             mapping->first_size <= PYTHON_ARENA_BYTES / 4 * 3;
    }
    return 0;
}

static bool is_pool(const struct profile *profile, const struct mapping_row *mapping,
                    const struct origin *origin)
{
    switch (origin->maker) {
    case MAKER_UNKNOWN:
        return has_pooling_allocator(profile, mapping->process) || (mapping->first_size && origin->has_arena);
    case MAKER_LIBC:
        return origin->has_arena;
    case MAKER_PYTHON:
        return mapping->first_size == PYTHON_ARENA_BYTES || mapping->first_size == OLD_PYTHON_ARENA_BYTES;
    default:
        return origin->maker == MAKER_ALLOCATOR;
    }
}

static struct votes votes_key(const struct profile *profile, const struct fault_row *fault)
{
    return (struct votes){
        .process = profile_thread(profile, fault->thread)->process, fault->frame, fault->stack};
}

static int count_votes(struct reuse *reuse, const struct table *origins)
{
    const struct profile *profile = reuse->profile;

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        const struct mapping_row *mapping = profile_mapping(profile, fault->mapping);
        const struct origin *origin =
            table_lookup(origins, &(struct origin){.process = mapping->process, .stack = mapping->origin});

        if (!origin || !is_named(profile, fault->mapping, "[anon]"))
            continue;

        struct votes key = votes_key(profile, fault), *votes = table_upsert(reuse->votes, &key);
        if (!votes)
            return -ENOMEM;
        *(is_pool(profile, mapping, origin) ? &votes->pooled : &votes->single) += fault->count;
    }
    return 0;
}

int reuse_new(struct profile *profile, struct reuse **out)
{
    AUTO(reuse_free) struct reuse *reuse = calloc(1, sizeof(*reuse));
    AUTO(table_free) struct table *origins = NULL;

    if (!reuse ||
        table_new(sizeof(struct origin), offsetof(struct origin, maker), UINT32_MAX, &origins) < 0 ||
        table_new(sizeof(struct votes), offsetof(struct votes, stack) + sizeof(uint32_t), UINT32_MAX,
                  &reuse->votes) < 0)
        return -ENOMEM;
    reuse->profile = profile;

    int r = judge_origins(profile, origins) ?: count_votes(reuse, origins);
    if (r == 0)
        *out = TAKE(reuse);
    return r;
}

void reuse_free(struct reuse *reuse)
{
    if (reuse)
        table_free(reuse->votes);
    free(reuse);
}

bool reuse_is_possible(const struct reuse *reuse, const struct fault_row *holding)
{
    const struct profile *profile = reuse->profile;
    struct votes key = votes_key(profile, holding);
    const struct votes *votes = table_lookup(reuse->votes, &key);

    if (!is_named(profile, holding->mapping, "[anon]"))
        return is_named(profile, holding->mapping, "[heap]");
    return votes ? votes->pooled * 4 > votes->single : has_pooling_allocator(profile, key.process);
}
