#include "query/values.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

json_t *json_text_or_null(const char *text)
{
    return json_string(text) ?: json_null();
}

json_t *json_profile_text(const struct profile *profile, text_id text)
{
    return text ? json_string_nocheck(profile_text(profile, text)) : json_null();
}

json_t *json_id_or_null(uint32_t id)
{
    return id ? json_integer(id) : json_null();
}

json_t *json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

json_t *json_ip(const struct profile *profile, uint32_t frame)
{
    const struct frame_row *row = profile_frame(profile, frame);

    /* A frame with a place and no address has lost it; one with neither is a jump to address 0. */
    return row->ip || (frame && !row->place) ? json_hex(row->ip) : json_null();
}

json_t *json_count(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

json_t *json_seconds(int64_t ns)
{
    return json_real((double)((long double)ns / SECOND));
}

json_t *json_percent(uint64_t part, uint64_t whole)
{
    return json_real(whole ? round((double)part * 10000 / (double)whole) / 100 : 0);
}

void json_set_process(json_t *row, const struct profile *profile, uint32_t process)
{
    const struct process_row *found = profile_process(profile, process);

    json_object_set_new(row, "pid", json_id_or_null(found->pid));
    json_object_set_new(row, "comm", json_profile_text(profile, found->comm));
    json_object_set_new(row, "started", found->started_ns ? json_seconds(found->started_ns) : json_null());
}

json_t *json_notes(const struct profile *profile)
{
    json_t *notes = json_array();

    PROFILE_FOREACH (profile, TABLE_NOTES, id)
        if (profile_note(profile, id)->text)
            json_array_append_new(notes, json_profile_text(profile, profile_note(profile, id)->text));
    return notes;
}

bool json_is_estimate(json_t *row, const char *field)
{
    size_t index;
    json_t *name;

    json_array_foreach (json_object_get(row, "estimated"), index, name)
        if (streq(json_string_value(name) ?: "", field))
            return true;
    return false;
}
