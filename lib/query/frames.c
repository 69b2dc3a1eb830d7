#include "query/frames.h"

#include "base/text.h"
#include "runtime.h"
#include "runtimes/runtime.h"

#include <inttypes.h>

static const struct place_row *place_at(const struct profile *profile, uint32_t frame)
{
    return profile_place(profile, profile_frame(profile, frame)->place);
}

static void enter_frame(struct frame_walk *walk, uint32_t frame)
{
    walk->frame = frame;
    walk->symbol = place_at(walk->profile, frame)->symbol;
}

static void enter_stack(struct frame_walk *walk, uint32_t stack)
{
    const struct stack_row *row = profile_stack(walk->profile, stack);

    enter_frame(walk, row->frame);
    walk->rest = row->caller;
}

struct frame_walk frame_walk_start(struct profile *profile, uint32_t stack, uint32_t frame)
{
    struct frame_walk walk = {.profile = profile};

    if (stack)
        enter_stack(&walk, stack);
    else
        enter_frame(&walk, frame);
    return walk;
}

bool frame_walk_next(struct frame_walk *walk, struct shown_frame *out)
{
    if (!walk->frame)
        return false;

    struct profile *profile = walk->profile;
    const struct place_row *place = place_at(profile, walk->frame);
    const struct symbol_row *symbol = profile_symbol(profile, walk->symbol);
    *out = (struct shown_frame){
        .frame = walk->frame,
        .function = symbol->function,
        .source = symbol->source,
        .object = profile_object(profile, place->object)->path,
        .kind = profile_object(profile, place->object)->kind,
        .inlined = symbol->inlined_into != 0,
    };
    if (!out->function && runtime_of_kind(out->kind))
        out->function = out->object;
    if (!out->function && out->object)
        out->function = profile_stringf(profile, "%s+0x%" PRIx64,
                                        path_basename(profile_text(profile, out->object)), place->offset);
    if (out->inlined)
        walk->symbol = symbol->inlined_into;
    else
        enter_stack(walk, walk->rest);
    return true;
}

struct shown_frame frame_innermost(struct profile *profile, uint32_t frame)
{
    struct frame_walk walk = frame_walk_start(profile, 0, frame);
    struct shown_frame shown = {0};

    frame_walk_next(&walk, &shown);
    return shown;
}

static bool is_programs_own(const struct profile *profile, const struct shown_frame *shown)
{
    if (shown->kind == OBJECT_KERNEL)
        return false;
    if (shown->object && is_runtime_object(profile_text(profile, shown->object)))
        return false;
    return !shown->function || !is_runtime_function(profile_text(profile, shown->function));
}

_Static_assert(HIGHEST_CALLER_RANK == OWNER_USER + 1, "the ranks are the owners, above 0");

static unsigned rank_of(const struct profile *profile, const struct shown_frame *shown,
                        bool among_runtime_frames)
{
    const struct runtime *runtime = runtime_of_kind(shown->kind);
    const char *object = profile_text(profile, shown->object), *source = profile_text(profile, shown->source);

    if (runtime && place_at(profile, shown->frame)->symbol)
        return 1 + runtime->owner_of(profile_text(profile, shown->function) ?: "", source ?: "");
    if (runtime || !is_programs_own(profile, shown))
        return 0;
    if (among_runtime_frames &&
        (shown->kind != OBJECT_FILE || !object || is_installed_object(object) || runtime_owning(object)))
        return 1 + OWNER_RUNTIME;
    if (is_go_library_function(profile_text(profile, shown->function) ?: ""))
        return 1 + OWNER_RUNTIME;
    return 1 + OWNER_USER;
}

static unsigned best_caller(struct frame_walk walk, bool among_runtime_frames, struct shown_frame *out)
{
    struct shown_frame shown;
    unsigned best = 0;

    *out = (struct shown_frame){0};
    while (best < HIGHEST_CALLER_RANK && frame_walk_next(&walk, &shown)) {
        unsigned rank = rank_of(walk.profile, &shown, among_runtime_frames);

        if (rank > best) {
            best = rank;
            *out = shown;
        }
    }
    return best;
}

bool stack_has_runtime_frames(const struct profile *profile, uint32_t stack)
{
    for (const struct stack_row *row = profile_stack(profile, stack); row->frame;
         row = profile_stack(profile, row->caller))
        if (runtime_of_kind(profile_object(profile, place_at(profile, row->frame)->object)->kind))
            return true;
    return false;
}

unsigned frame_caller_rank(struct profile *profile, uint32_t frame, bool among_runtime_frames,
                           struct shown_frame *out)
{
    return best_caller(frame_walk_start(profile, 0, frame), among_runtime_frames, out);
}

struct shown_frame frame_caller(struct profile *profile, uint32_t stack, uint32_t frame)
{
    struct shown_frame caller;

    best_caller(frame_walk_start(profile, stack, frame), stack_has_runtime_frames(profile, stack), &caller);
    return caller;
}
