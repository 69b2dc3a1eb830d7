/* trace-cmd's trace.dat. libtracecmd reads its event formats, symbols and task names. */
#include "recordings/formats/crash_guard.h"
#include "recordings/formats/dat_records.h"
#include "recordings/formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <trace-cmd.h>

struct dat_reader {
    struct reading *reading;
    struct tep_handle *tep;
    struct dat_options options;
    struct trace_seq text;
    struct progress progress;
    uint64_t lost;
    int result;

    struct tep_event *format; /* of the last event, with what was looked up for it */
    enum known_event type;
    struct tep_format_field *fields[5];
    struct task task;
    struct site kernel_site;
    struct tep_record *record;
};

static void choose_format(struct dat_reader *reader, struct tep_event *format)
{
    static const char *const names[][ARRAY_SIZE(reader->fields)] = {
        [EVENT_USER_FAULT] = {"address", "ip", "error_code"},
        [EVENT_KERNEL_FAULT] = {"address", "ip", "error_code"},
        [EVENT_HYPERCALL] = {"nr", "a0", "a1", "a2", "a3"},
        [EVENT_VCPU_ENTRY] = {"vcpu_id"},
        [EVENT_XEN_HYPERCALL] = {NULL},
    };

    reader->format = format;
    reader->type = known_event_of(slice_of(format->name));
    for (size_t i = 0; i < ARRAY_SIZE(reader->fields); i++) {
        const char *name = names[reader->type][i];

        reader->fields[i] = name ? tep_find_field(format, name) : NULL;
        if (name && !reader->fields[i])
            reader->type = EVENT_OTHER;
    }
}

static uint64_t read_field(const struct dat_reader *reader, size_t index)
{
    struct tep_format_field *field = reader->fields[index];
    unsigned long long value = 0;

    if (field->offset + field->size <= reader->record->size)
        tep_read_number_field(field, reader->record->data, &value);
    return value;
}

static struct site kernel_site(struct dat_reader *reader, uint64_t ip)
{
    if (reader->kernel_site.address != ip) {
        const char *name = tep_find_function(reader->tep, ip);

        reader->kernel_site = (struct site){
            .address = ip,
            .symbol = name ? tally_symbol(reader->reading->tally, slice_of(name), 0) : 0,
            .flags = SITE_KERNEL,
        };
    }
    return reader->kernel_site;
}

static void tally_record(struct dat_reader *reader, const struct event *event)
{
    struct tally *tally = reader->reading->tally;

    if (reader->type == EVENT_USER_FAULT || reader->type == EVENT_KERNEL_FAULT) {
        struct fault fault = fault_of_event(event, reader->type);

        fault.address = read_field(reader, 0);
        fault.has_address = true;
        fault.site.address = read_field(reader, 1);
        fault.kind = fault_kind_of(read_field(reader, 2), !reader->options.foreign);
        if (fault.mode == MODE_KERNEL)
            fault.site = kernel_site(reader, fault.site.address);
        tally_fault(tally, &fault);
    } else if (reader->type == EVENT_HYPERCALL) {
        uint64_t arguments[] = {read_field(reader, 1), read_field(reader, 2), read_field(reader, 3),
                                read_field(reader, 4)};

        tally_hypercall(tally, event->time_ns, &event->task, HYPERCALL_KVM, read_field(reader, 0), arguments);
    } else {
        if (reader->type == EVENT_VCPU_ENTRY)
            tally_set_vcpu(tally, &event->task, (uint32_t)read_field(reader, 0));
        tally_event(tally, event->time_ns, &event->task);
    }
}

/* The event's own print format makes the text, so its fields are those of `trace-cmd report -N`. */
static const char *print_payload(struct dat_reader *reader)
{
    struct trace_seq *text = &reader->text;

    trace_seq_reset(text);
    tep_print_event(reader->tep, text, reader->record, "%s", TEP_PRINT_INFO);
    trace_seq_terminate(text);
    if (text->state != TRACE_SEQ__GOOD)
        return "";
    while (text->len && strchr(" \n", text->buffer[text->len - 1]))
        text->buffer[--text->len] = '\0';
    return skip_blanks(text->buffer);
}

static void decode_record(const struct event *event, struct fields *out)
{
    struct event printed = *event;

    printed.payload = print_payload(event->source);
    payload_decode(&printed, out);
}

static int pass_record(struct dat_reader *reader, struct event *event)
{
    event->decode = decode_record;
    event->source = reader;
    if (event_is_marker(event->name)) {
        event->payload = print_payload(reader);
        event_open_marker(event);
    }
    return reader->reading->sink->event(reader->reading->sink, event);
}

static const struct task *task_of(struct dat_reader *reader, int tid)
{
    if (reader->task.tid != tid) {
        const char *comm = tep_data_comm_from_pid(reader->tep, tid);

        reader->task = (struct task){tid, UNKNOWN_ID, slice_of(streq(comm, "<...>") ? NULL : comm)};
    }
    return &reader->task;
}

static int take_record(void *data, struct tep_record *record)
{
    struct dat_reader *reader = data;
    struct reading *reading = reader->reading;

    if (record->missed_events) {
        reading_lost(reading, (uint64_t)MAX(record->missed_events, 0));
        reader->lost += (uint64_t)MAX(record->missed_events, 1);
    }
    reading->lines.number++;
    struct tep_event *format = record->size >= 8 ? tep_find_event_by_record(reader->tep, record) : NULL;
    if (!format || record->ts > INT64_MAX) {
        reader->result = lines_reject(&reading->lines, "the file does not describe its type");
        return reader->result;
    }
    if (format != reader->format)
        choose_format(reader, format);
    reader->record = record;
    struct event event = {
        .time_ns = (int64_t)record->ts,
        .task = *task_of(reader, tep_data_pid(reader->tep, record)),
        .cpu = record->cpu,
        .name = slice_of(format->name),
    };
    /* These events' raw fields differ between kernels more than their text does. */
    if (reading->tally && reader->type >= EVENT_GUEST_FAULT) {
        event.payload = print_payload(reader);
        reader->result = reading_take_text_event(reading, &event);
    } else if (reading->tally) {
        tally_record(reader, &event);
    } else {
        reader->result = MIN(pass_record(reader, &event), 0);
    }
    return reader->result;
}

static int read_records(struct dat_reader *reader, int fd)
{
    int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (own_fd < 0 || lseek(own_fd, 0, SEEK_SET) < 0)
        return -errno;
    tracecmd_set_loglevel(TEP_LOG_NONE);
    tep_set_loglevel(TEP_LOG_NONE);
    /* Plugins would be loaded from the user's home, and would make answers differ between machines. */
    struct tracecmd_input *input = tracecmd_open_fd(own_fd, TRACECMD_FL_LOAD_NO_PLUGINS);
    if (!input)
        return -EBADMSG;
    reader->tep = tracecmd_get_tep(input);
    trace_seq_init(&reader->text);
    int r = dat_records_read(fd, &reader->options, tep_get_header_page_size(reader->tep), take_record, reader,
                             &reader->progress);
    trace_seq_destroy(&reader->text);
    tracecmd_close(input);
    return r;
}

static int read_trace_dat(struct reading *reading)
{
    AUTO_CLOSE int copy = reading->fd < 0 ? stream_spool(reading->stream) : -1;
    int fd = reading->fd < 0 ? copy : reading->fd;
    struct dat_reader reader = {.reading = reading, .task = {UNKNOWN_ID, UNKNOWN_ID, {0}}};
    struct crash_guard guard;

    if (fd < 0)
        return stream_explain(fd, reading->name, reading->error);
    reading->lines.unit = "event";
    reader.progress = progress_start(reading->name, 0, "bytes");
    int r = dat_options_read(fd, reading->tally, &reader.options);
    if (r >= 0 && reading->tally) {
        tally_set_host(reading->tally, slice_of(reader.options.host));
        tally_set_page_size(reading->tally, reader.options.page_size);
    }
    crash_guard_begin(&guard);
    if (r >= 0)
        r = read_records(&reader, fd);
    crash_guard_end(&guard);
    buffer_release(&reader.options.cpus);
    progress_finish(&reader.progress);
    if (reader.result < 0)
        return reader.result;
    if (reader.options.is_latency_text)
        return error_set(reading->error, -EINVAL, "%s holds a latency tracer's text, and no events",
                         reading->name);
    if (r == -EPROTONOSUPPORT)
        return error_set(reading->error, r, "%s is not a trace.dat of version 6 or 7", reading->name);
    if (r == -EBADMSG)
        return error_set(reading->error, r, "%s: the trace.dat is damaged or cut short", reading->name);
    if (r < 0)
        return stream_explain(r, reading->name, reading->error);
    if (reader.options.overruns > reader.lost)
        reading_lost(reading, reader.options.overruns - reader.lost);
    return 0;
}

const struct format_reader trace_dat_reader = {
    .traits.name = "trace-dat",
    .read = read_trace_dat,
    .has_events = true,
    .self_contained = true,
};
