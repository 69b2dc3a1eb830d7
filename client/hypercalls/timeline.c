/* Writes a process for each VM, and in it a named track for each guest task and space. */
#include "hypercalls/timeline.h"

#include "base/clock.h"
#include "base/table.h"
#include "model/words.h"
#include "output/destination.h"
#include "output/render.h"
#include "text/json_text.h"

#include <inttypes.h>

#define WRITE_SIZE 65536

/* Viewers join processes of one number, so a PID that is unknown or was reused gets one that Linux has not.
 */
#define FIRST_SPARE_PID (UINT32_C(1) << 22)

struct vm {
    uint32_t process;
    /* end of key */
    uint32_t shown_pid;
};

struct timeline {
    const struct profile *profile;
    struct table *vms, *pids, *tracks;
    struct buffer text;
    int64_t origin_ns;
    bool has_events;
};

static void timeline_release(struct timeline *timeline)
{
    table_free(timeline->vms);
    table_free(timeline->pids);
    table_free(timeline->tracks);
    buffer_release(&timeline->text);
}

static void begin_event(struct timeline *timeline, const char *phase, uint32_t pid, uint32_t track)
{
    buffer_printf(&timeline->text, "%s\n{\"ph\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",",
                  timeline->has_events ? "," : "", phase, pid, track);
    timeline->has_events = true;
}

static void append_name(struct timeline *timeline, const char *what, uint32_t pid, uint32_t track,
                        json_t *name)
{
    begin_event(timeline, "M", pid, track);
    buffer_printf(&timeline->text, "\"name\":\"%s\",\"args\":", what);
    json_text_append_new(&timeline->text, json_pack("{so}", "name", name));
    buffer_append(&timeline->text, "}", 1);
}

/* The VM's number in the trace, or 0 for lack of memory. */
static uint32_t announce_vm(struct timeline *timeline, uint32_t process_id)
{
    const struct process_row *process = profile_process(timeline->profile, process_id);
    const char *comm = profile_text(timeline->profile, process->comm);
    struct vm *vm = table_upsert(timeline->vms, &process_id);
    uint32_t id = 0;

    if (!vm || vm->shown_pid)
        return vm ? vm->shown_pid : 0;
    bool is_free = process->pid && table_intern(timeline->pids, &process->pid, &id) > 0;
    vm->shown_pid = is_free ? process->pid : FIRST_SPARE_PID + process_id;
    append_name(timeline, "process_name", vm->shown_pid, 0,
                json_sprintf("VM%s%s", comm ? " " : "", comm ?: ""));
    return vm->shown_pid;
}

static json_t *track_name(const struct profile *profile, const struct guest_call *call)
{
    const char *space = mode_word(call->space), *comm = profile_text(profile, call->guest_comm);
    const char *idle = call->guest_tid == 0 ? " idle" : "";

    if (call->guest_tid > 0)
        return json_sprintf("%s %" PRId64 " %s", comm ?: "task", call->guest_tid, space);
    if (call->vcpu_plus_one)
        return json_sprintf("vCPU %" PRIu32 "%s %s", call->vcpu_plus_one - 1, idle, space);
    return json_sprintf("vCPU thread %" PRIu32 "%s %s", profile_thread(profile, call->thread)->tid, idle,
                        space);
}

static void append_microseconds(struct buffer *out, const char *field, uint64_t ns)
{
    buffer_printf(out, "\"%s\":%" PRIu64 ".%03" PRIu64 ",", field, ns / MICROSECOND, ns % MICROSECOND);
}

static int append_call(struct timeline *timeline, const struct guest_call *call)
{
    AUTO(row_unref) struct row *fields = guest_call_row(timeline->profile, call);
    uint32_t pid = announce_vm(timeline, profile_thread(timeline->profile, call->thread)->process), id = 0;
    int is_new_track = table_intern(timeline->tracks, &call->track, &id);
    struct buffer *text = &timeline->text;

    if (!pid || is_new_track < 0)
        return -ENOMEM;
    if (is_new_track)
        append_name(timeline, "thread_name", pid, call->track, track_name(timeline->profile, call));
    begin_event(timeline, "X", pid, call->track);
    append_microseconds(text, "ts", (uint64_t)call->start_ns - (uint64_t)timeline->origin_ns);
    append_microseconds(text, "dur", call->host_ns);
    if (call->guest_ns)
        append_microseconds(text, "tdur", call->guest_ns);
    buffer_printf(text, "\"cat\":\"%s\",\"name\":", mode_word(call->space));
    json_text_append_new(text, field_to_json(fields, call->function ? FIELD_FUNCTION : FIELD_ADDRESS));
    buffer_printf(text, ",\"args\":");
    json_text_append_new(text, json_pack("{so so so so}", "depth", field_to_json(fields, FIELD_DEPTH),
                                         "overhead_percent", field_to_json(fields, FIELD_OVERHEAD_PERCENT),
                                         "vcpu", field_to_json(fields, FIELD_VCPU), "host_tid",
                                         field_to_json(fields, FIELD_TID)));
    return buffer_append(text, "}", 1);
}

int timeline_write(struct call *call, const struct profile *profile, const struct guest_calls *calls,
                   size_t count)
{
    __attribute__((cleanup(timeline_release))) struct timeline timeline = {
        .profile = profile, .origin_ns = count ? guest_calls_at(calls, 0).start_ns : 0};
    AUTO(answer_free) struct answer *summary = NULL;
    AUTO_DESTINATION struct destination destination = {0};

    if (guest_calls_head(calls, &summary) < 0 ||
        table_new(sizeof(struct vm), sizeof(uint32_t), UINT32_MAX, &timeline.vms) < 0 ||
        table_new(sizeof(uint32_t), sizeof(uint32_t), UINT32_MAX, &timeline.pids) < 0 ||
        table_new(sizeof(uint32_t), sizeof(uint32_t), UINT32_MAX, &timeline.tracks) < 0)
        return -ENOMEM;
    int r = destination_open(call, &destination);
    buffer_printf(&timeline.text,
                  "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"%" PRId64
                  "\"},\"traceEvents\":[",
                  timeline.origin_ns);
    for (size_t i = 0; r >= 0 && i < count; i++) {
        struct guest_call guest_call = guest_calls_at(calls, i);

        r = append_call(&timeline, &guest_call);
        if (r >= 0 && timeline.text.size >= WRITE_SIZE)
            r = destination_write(call, &destination, &timeline.text);
    }
    buffer_printf(&timeline.text, "\n]}\n");
    if (r >= 0)
        r = destination_write(call, &destination, &timeline.text);
    if (r >= 0)
        r = destination_commit(call, &destination);
    if (r >= 0)
        warn_of_caveats(summary);
    return r;
}
