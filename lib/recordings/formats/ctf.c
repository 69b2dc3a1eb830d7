/* LTTng's CTF: who ran each event, and the events that fill a profile. */
#include "recordings/formats/ctf.h"

#include "base/table.h"
#include "recordings/formats/crash_guard.h"
#include "recordings/formats/format.h"
#include "recordings/input/progress.h"

#include <errno.h>
#include <stdio.h>

#define MAX_CPUS 65536
#define PROGRESS_STEP 16384

/* What scheduler and state-dump events have told, for traces without the tid and pid contexts. */
struct running_task {
    int32_t cpu;
    /* end of key */
    int32_t tid;
    char comm[32];
};

struct thread_group {
    int32_t tid;
    /* end of key */
    int32_t tgid;
};

struct ctf_reader {
    struct reading *reading;
    struct table *running;
    struct table *groups;
    struct progress progress;
    uint64_t events;
};

static int32_t id_of(const bt_field *structure, const char *name)
{
    uint64_t id = 0;

    return ctf_integer(structure, name, &id) && id <= INT32_MAX ? (int32_t)id : UNKNOWN_ID;
}

static int32_t context_id(const bt_field *context, const char *name, const char *virtual_name)
{
    int32_t id = id_of(context, name);

    return id != UNKNOWN_ID ? id : id_of(context, virtual_name);
}

static struct task find_task(const struct ctf_reader *reader, const struct event *event)
{
    const bt_field *context = bt_event_borrow_common_context_field_const(event->source);
    const struct running_task *running = table_lookup(reader->running, &event->cpu);
    struct task task = {context_id(context, "tid", "vtid"), context_id(context, "pid", "vpid"),
                        slice_of(ctf_string(context, "procname"))};

    if (task.tid == UNKNOWN_ID && slice_is(event->name, "sched_switch")) {
        const bt_field *payload = bt_event_borrow_payload_field_const(event->source);

        task.tid = id_of(payload, "prev_tid");
        task.comm = slice_of(ctf_string(payload, "prev_comm"));
    }
    if (task.tid == UNKNOWN_ID && running)
        task.tid = running->tid;
    if (!task.comm.text && running && running->tid == task.tid)
        task.comm = slice_of(running->comm);
    const struct thread_group *group =
        task.tgid == UNKNOWN_ID ? table_lookup(reader->groups, &task.tid) : NULL;
    if (group)
        task.tgid = group->tgid;
    return task;
}

static int learn_group(struct ctf_reader *reader, int32_t tid, int32_t tgid)
{
    struct thread_group *group = table_upsert(reader->groups, &tid);

    if (!group)
        return -ENOMEM;
    group->tgid = tid == UNKNOWN_ID ? UNKNOWN_ID : tgid;
    return 0;
}

static int learn_from(struct ctf_reader *reader, const struct event *event)
{
    const bt_field *payload = bt_event_borrow_payload_field_const(event->source);

    if (slice_is(event->name, "lttng_statedump_process_state"))
        return learn_group(reader, id_of(payload, "tid"), id_of(payload, "pid"));
    if (slice_is(event->name, "sched_process_fork"))
        return learn_group(reader, id_of(payload, "child_tid"), id_of(payload, "child_pid"));
    bool switches = slice_is(event->name, "sched_switch");
    if (event->cpu == UNKNOWN_ID || (!switches && !slice_is(event->name, "sched_process_exec")))
        return 0;

    struct running_task *running = table_upsert(reader->running, &event->cpu);
    if (!running)
        return -ENOMEM;
    const char *name = ctf_string(payload, switches ? "next_comm" : "filename") ?: "";
    running->tid = id_of(payload, switches ? "next_tid" : "tid");
    snprintf(running->comm, sizeof(running->comm), "%.15s", switches ? name : basename(name));
    return 0;
}

static int tally_ctf_event(struct reading *reading, const struct event *event)
{
    const bt_field *payload = bt_event_borrow_payload_field_const(event->source);
    enum known_event type = known_event_of(event->name);
    uint64_t number = 0, arguments[4];

    if (type == EVENT_USER_FAULT || type == EVENT_KERNEL_FAULT) {
        struct fault fault = fault_of_event(event, type);

        fault.has_address = ctf_integer(payload, "address", &fault.address);
        if (!ctf_integer(payload, "ip", &fault.site.address) || !ctf_integer(payload, "error_code", &number))
            return lines_reject(&reading->lines, "the fault has no ip or error_code");
        fault.kind = fault_kind_of(number, true);
        tally_fault(reading->tally, &fault);
    } else if (type == EVENT_HYPERCALL) {
        if (!ctf_integer(payload, "nr", &number) || !ctf_integer(payload, "a0", &arguments[0]) ||
            !ctf_integer(payload, "a1", &arguments[1]) || !ctf_integer(payload, "a2", &arguments[2]) ||
            !ctf_integer(payload, "a3", &arguments[3]))
            return lines_reject(&reading->lines, "the hypercall lacks its number or an argument");
        tally_hypercall(reading->tally, event->time_ns, &event->task, HYPERCALL_KVM, number, arguments);
    } else {
        if (type == EVENT_VCPU_ENTRY && ctf_integer(payload, "vcpu_id", &number))
            tally_set_vcpu(reading->tally, &event->task, (uint32_t)number);
        tally_event(reading->tally, event->time_ns, &event->task);
    }
    return 0;
}

static int take_event(struct ctf_reader *reader, const bt_message *message)
{
    struct reading *reading = reader->reading;
    const bt_event *source = bt_message_event_borrow_event_const(message);
    const bt_stream_class *stream = bt_stream_borrow_class_const(bt_event_borrow_stream_const(source));
    struct event event = {
        .cpu = UNKNOWN_ID,
        .name = slice_of(bt_event_class_get_name(bt_event_borrow_class_const(source)) ?: "unnamed"),
        .decode = ctf_decode,
        .source = (void *)source,
    };

    reading->lines.number = ++reader->events;
    if (reader->events % PROGRESS_STEP == 0)
        progress_update(&reader->progress, reader->events);
    if (bt_stream_class_borrow_default_clock_class_const(stream) &&
        (bt_clock_snapshot_get_ns_from_origin(bt_message_event_borrow_default_clock_snapshot_const(message),
                                              &event.time_ns) ||
         event.time_ns < 0)) {
        bt_current_thread_clear_error();
        return lines_reject(&reading->lines, "its time is out of range");
    }
    if (bt_stream_class_supports_packets(stream))
        event.cpu =
            id_of(bt_packet_borrow_context_field_const(bt_event_borrow_packet_const(source)), "cpu_id");
    event.task = find_task(reader, &event);
    int r = reading->tally ? tally_ctf_event(reading, &event) : reading->sink->event(reading->sink, &event);
    return r < 0 ? r : learn_from(reader, &event);
}

static void take_host(struct tally *tally, const bt_message *message)
{
    const bt_trace *trace =
        bt_stream_borrow_trace_const(bt_message_stream_beginning_borrow_stream_const(message));
    const bt_value *host = bt_trace_borrow_environment_entry_value_by_name_const(trace, "hostname");

    if (host && bt_value_is_string(host))
        tally_set_host(tally, slice_of(bt_value_string_get(host)));
}

static int take_message(void *context, const bt_message *message)
{
    struct ctf_reader *reader = context;
    bt_message_type type = bt_message_get_type(message);
    uint64_t count = 0;

    if (type == BT_MESSAGE_TYPE_EVENT)
        return take_event(reader, message);
    if (type == BT_MESSAGE_TYPE_STREAM_BEGINNING && reader->reading->tally)
        take_host(reader->reading->tally, message);
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS &&
        bt_message_discarded_events_get_count(message, &count) != BT_PROPERTY_AVAILABILITY_AVAILABLE)
        count = 0;
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS || type == BT_MESSAGE_TYPE_DISCARDED_PACKETS)
        reading_lost(reader->reading, count);
    return 0;
}

static int read_ctf(struct reading *reading)
{
    AUTO(table_free) struct table *running = NULL;
    AUTO(table_free) struct table *groups = NULL;
    struct crash_guard guard;

    if (table_new(sizeof(struct running_task), sizeof(int32_t), MAX_CPUS, &running) < 0 ||
        table_new(sizeof(struct thread_group), sizeof(int32_t), UINT32_MAX, &groups) < 0)
        return -ENOMEM;

    struct ctf_reader reader = {reading, running, groups, progress_start(reading->name, 0, "events"), 0};
    reading->lines.unit = "event";
    crash_guard_begin(&guard);
    int r = ctf_iterate(reading->folder, take_message, &reader, reading->error);
    crash_guard_end(&guard);
    progress_finish(&reader.progress);
    return r;
}

const struct format_reader ctf_reader = {
    .traits.name = "ctf",
    .read = read_ctf,
    .has_events = true,
    .self_contained = true,
};
