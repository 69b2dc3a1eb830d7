#include "jit_hints.h"

#include "base/text.h"

/* Generated code had a name, so the user knows the setting. */
#define HAS_MAP (1U << 31)

static const struct {
    const char *program;
    const char *library;
    const char *hint;
} runtimes[] = {
    {"node", "libnode.so", "to name JavaScript functions, start Node with --perf-basic-prof"},
    {"dotnet", "libcoreclr.so", "to name .NET methods, start the program with DOTNET_PerfMapEnabled=1"},
};

static unsigned runtimes_of(const char *path)
{
    unsigned found = 0;

    for (size_t i = 0; path && i < ARRAY_SIZE(runtimes); i++)
        if (streq(path_basename(path), runtimes[i].program) ||
            starts_with(path_basename(path), runtimes[i].library))
            found |= 1U << i;
    return found;
}

unsigned jit_hints_for(const struct profile *profile, const struct fault_row *fault)
{
    const struct process_row *process =
        profile_process(profile, profile_thread(profile, fault->thread)->process);
    const struct stack_row only_frame = {.frame = fault->frame};
    unsigned found = runtimes_of(profile_text(profile, process->comm));
    bool has_unnamed = false;

    for (const struct stack_row *row = fault->stack ? profile_stack(profile, fault->stack) : &only_frame;
         row->frame; row = profile_stack(profile, row->caller)) {
        const struct place_row *place = profile_place(profile, profile_frame(profile, row->frame)->place);
        const struct object_row *object = profile_object(profile, place->object);

        if (object->kind != OBJECT_GENERATED)
            found |= runtimes_of(profile_text(profile, object->path));
        else if (place->symbol)
            return HAS_MAP;
        else
            has_unnamed = true;
    }
    return has_unnamed ? found : 0;
}

void answer_add_jit_hints(struct answer *answer, unsigned hints)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (hints & 1U << i && !(hints & HAS_MAP))
            answer_add_note(answer, "%s", runtimes[i].hint);
}
