#include "query/profile_fields.h"

#include "query/frames.h"
#include "runtimes/runtime.h"

void row_set_name(struct row *row, enum field_id field, const struct profile *profile, text_id text)
{
    row_set_text(row, field, profile_text(profile, text));
}

void row_set_process(struct row *row, const struct profile *profile, uint32_t process)
{
    const struct process_row *found = profile_process(profile, process);

    row_set_nonzero(row, FIELD_PID, found->pid);
    row_set_name(row, FIELD_COMM, profile, found->comm);
    row_set_time_if(row, FIELD_STARTED, found->started_ns != 0, found->started_ns);
}

void row_set_ip(struct row *row, const struct profile *profile, uint32_t frame)
{
    const struct frame_row *found = profile_frame(profile, frame);

    /* A frame with a place and no address has lost it; one with neither is a jump to address 0. */
    row_set_address_if(row, FIELD_IP, found->ip || (frame && !found->place), found->ip);
}

void row_set_stack(struct row *row, enum field_id field, struct profile *profile, uint32_t stack,
                   uint32_t frame)
{
    struct frame_walk walk = frame_walk_start(profile, stack, frame);
    struct row_list frames = {0};
    struct shown_frame shown;

    if (!walk.frame) {
        row_set_unknown(row, field);
        return;
    }
    while (frame_walk_next(&walk, &shown)) {
        struct row *item = row_new();

        row_set_ip(item, profile, shown.frame);
        row_set_name(item, FIELD_FUNCTION, profile, shown.function);
        row_set_name(item, FIELD_SOURCE, profile, shown.source);
        row_set_name(item, FIELD_OBJECT, profile, shown.object);
        row_set_flag(item, FIELD_INLINED, shown.inlined);
        row_set_text(item, FIELD_LANGUAGE, language_of_kind(shown.kind));
        row_list_add(&frames, item);
    }
    row_set_list(row, field, &frames);
}

struct row *row_of_system_call(const char *name)
{
    struct row *frame = row_new();

    row_set_unknown(frame, FIELD_IP);
    row_set_text(frame, FIELD_FUNCTION, name);
    row_set_unknown(frame, FIELD_SOURCE);
    row_set_text(frame, FIELD_OBJECT, "[kernel]");
    row_set_flag(frame, FIELD_INLINED, false);
    row_set_text(frame, FIELD_LANGUAGE, language_of_kind(OBJECT_KERNEL));
    return frame;
}

void answer_add_profile_notes(struct answer *answer, const struct profile *profile)
{
    PROFILE_FOREACH (profile, TABLE_NOTES, id)
        if (profile_note(profile, id)->text)
            answer_add_note(answer, "%s", profile_text(profile, profile_note(profile, id)->text));
}
