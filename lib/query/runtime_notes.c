#include "runtime_notes.h"

#include "runtimes/runtime.h"

const struct object_row *unsupported_runtime_in(const struct profile *profile, const struct fault_row *fault)
{
    for (const struct stack_row *row = profile_stack(profile, fault->stack); row->frame;
         row = profile_stack(profile, row->caller)) {
        const struct place_row *place = profile_place(profile, profile_frame(profile, row->frame)->place);
        const struct object_row *object = profile_object(profile, place->object);

        if (object->path && runtime_of_kind(object->unsupported_runtime))
            return object;
    }
    return NULL;
}

void answer_add_runtime_note(struct answer *answer, const struct profile *profile,
                             const struct object_row *object)
{
    answer_add_note(answer, "%s %s", profile_text(profile, object->path),
                    runtime_of_kind(object->unsupported_runtime)->unsupported_note);
}
