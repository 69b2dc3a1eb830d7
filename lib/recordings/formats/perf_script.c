/* The text of `perf script`: decides what each line is, and which sample it belongs to. */
#include "recordings/formats/format.h"
#include "recordings/formats/perf_fault.h"

#include <errno.h>

enum layout {
    LAYOUT_UNKNOWN,
    LAYOUT_CERTAIN,   /* samples have a time or an event */
    LAYOUT_ADDRESSES, /* one line a sample, told by its address columns */
    LAYOUT_BARE,      /* nothing but a name or numbers stands above a call chain */
    LAYOUT_CHAINS,    /* only blank lines part the call chains */
};

struct perf_reader {
    struct reading *reading;
    enum layout layout;
    bool in_sample;
    bool after_frame;   /* the line before was a frame or its source */
    struct buffer held; /* a line that is a sample only if a frame follows */
    uint64_t held_number;
    unsigned header_events;
    char header_event[128]; /* the recorded event, from `--header` */
    struct perf_fault fault;
};

static int note_untimed(struct reading *reading)
{
    if (query_needs_times(reading->options->query))
        return lines_fail(&reading->lines, "the sample has no time, so --since, --until and --by time cannot "
                                           "apply; add `-F +time` to `perf script`");
    if (reading->tally)
        tally_set_untimed(reading->tally);
    return 0;
}

static int name_event(struct perf_reader *reader, struct perf_sample *sample)
{
    struct reading *reading = reader->reading;
    const char *code = strstr(sample->event.payload, "error_code=");
    uint64_t value = 0;

    if (sample->is_tracepoint && code && scan_text(&code, "error_code=") && scan_number(&code, &value)) {
        sample->event.name = slice_of(value & X86_USER_FAULT ? "page_fault_user" : "page_fault_kernel");
    } else if (reader->header_events > 1) {
        return lines_fail(&reading->lines,
                          "several events were recorded, and the sample does not say which it "
                          "is; add `-F +event` to `perf script`");
    } else if (reader->header_events) {
        sample->event.name = slice_of(reader->header_event);
    } else {
        sample->event.name = slice_of(reading->tally ? "page-faults" : "unnamed");
        if (reading->tally)
            profile_add_note(tally_profile(reading->tally),
                             "The text names no event, so every sample is taken for a page fault. With `-F "
                             "+event` or `--header`, `perf script` tells.");
    }
    return 0;
}

static int count_sample(struct perf_reader *reader, struct perf_sample *sample, const char *line)
{
    struct reading *reading = reader->reading;
    enum known_event type = known_event_of(sample->event.name);
    uint8_t severity = 0;

    if (type == EVENT_USER_FAULT || type == EVENT_KERNEL_FAULT)
        return perf_fault_start_tracepoint(&reader->fault, sample, type)
                   ? 0
                   : lines_reject(&reading->lines, "the fault lacks a readable ip or error_code");
    if (!perf_is_fault_event(sample->event.name, &severity))
        return reading_take_text_event(reading, &sample->event);
    perf_fault_start_software(&reader->fault, sample, line, severity);
    return 0;
}

static int take_sample(struct perf_reader *reader, struct perf_sample *sample, const char *line,
                       enum layout layout)
{
    struct reading *reading = reader->reading;
    const char *lost = sample->event.payload;
    uint64_t count = 0;

    perf_fault_finish(&reader->fault);
    reader->in_sample = true;
    if (slice_is(sample->event.name, "PERF_RECORD_LOST") && scan_text(&lost, "lost ") &&
        scan_decimal(&lost, &count))
        reading_lost(reading, count);
    if (starts_with(sample->event.name.text, "PERF_RECORD_"))
        return reading->tally ? perf_mappings_apply(&reader->fault.mappings, tally_profile(reading->tally),
                                                    &sample->event)
                              : 0;
    reader->layout = layout;
    int r = sample->event.untimed ? note_untimed(reading) : 0;
    if (r >= 0 && !sample->event.name.size)
        r = name_event(reader, sample);
    if (r < 0)
        return r;
    return reading->tally ? count_sample(reader, sample, line)
                          : reading_take_text_event(reading, &sample->event);
}

static int take_bare_sample(struct perf_reader *reader, const char *line, enum layout layout)
{
    struct perf_sample sample;

    perf_parse_sample(line, &sample);
    return take_sample(reader, &sample, line, layout);
}

static int reject_line(struct perf_reader *reader)
{
    return lines_reject(&reader->reading->lines, "it is neither a sample nor a frame of perf script");
}

/* Settles the held line, now that the next is known. */
static int release_held(struct perf_reader *reader, bool is_sample)
{
    struct lines *lines = &reader->reading->lines;
    uint64_t number = lines->number;

    if (!reader->held.size)
        return 0;
    lines->number = reader->held_number;
    int r = is_sample ? take_bare_sample(reader, reader->held.data, LAYOUT_BARE) : reject_line(reader);
    lines->number = number;
    buffer_clear(&reader->held);
    return r;
}

static int take_frame(struct perf_reader *reader, const struct perf_frame *frame, bool follows_frame)
{
    bool starts_chain = !follows_frame && !reader->held.size &&
                        (reader->layout == LAYOUT_CHAINS ||
                         (reader->layout == LAYOUT_UNKNOWN && reader->reading->lines.number > 1));
    int r = starts_chain ? take_bare_sample(reader, "", LAYOUT_CHAINS) : release_held(reader, true);

    if (r < 0)
        return r;
    if (!reader->in_sample)
        return lines_reject(&reader->reading->lines, "the frame has no sample above it");
    reader->after_frame = reader->layout != LAYOUT_UNKNOWN;
    if (!perf_fault_add_frame(&reader->fault, frame))
        return lines_fail(&reader->reading->lines, "the call chain is deeper than the limit of %d frames",
                          PROFILE_MAX_STACK_DEPTH);
    return 0;
}

/* "# event : name = page-faults:u, ..." and "# hostname : NAME" */
static void read_comment(struct perf_reader *reader, const char *line)
{
    if (reader->reading->tally && scan_text(&line, "# hostname : "))
        tally_set_host(reader->reading->tally, (struct slice){line, MIN(strlen(line), 255)});
    if (!scan_text(&line, "# event : name = ") || starts_with(line, "dummy"))
        return;
    size_t size = MIN(strcspn(line, ",:/"), sizeof(reader->header_event) - 1);
    memcpy(reader->header_event, line, size);
    reader->header_event[size] = '\0';
    reader->header_events++;
}

static int read_uncertain_line(struct perf_reader *reader, struct perf_sample *sample, const char *line)
{
    bool has_address = *sample->event.payload != '\0', is_first = reader->layout == LAYOUT_UNKNOWN;

    /* Frames that follow may belong to this line, and not to the sample before. */
    if (!is_blank(*line) || reader->layout != LAYOUT_CERTAIN) {
        perf_fault_finish(&reader->fault);
        reader->in_sample = false;
    }
    if (has_address && (is_first || reader->layout == LAYOUT_ADDRESSES))
        return take_sample(reader, sample, line, LAYOUT_ADDRESSES);
    if (reader->layout == LAYOUT_BARE ||
        (is_first &&
         (reader->header_events || sample->event.cpu != UNKNOWN_ID || sample->event.task.tgid != UNKNOWN_ID)))
        return take_sample(reader, sample, line, LAYOUT_BARE);
    if (!is_first)
        return reject_line(reader);
    reader->held_number = reader->reading->lines.number;
    return buffer_append(&reader->held, line, strlen(line));
}

static int read_line(struct perf_reader *reader, const char *line)
{
    bool follows_frame = reader->after_frame, inlined = false;
    struct perf_sample sample;
    struct perf_frame frame;
    struct slice source;

    reader->after_frame = false;
    if (*line == '#')
        read_comment(reader, line);
    /* A blank line does not end a chain: some editors put one after every line. */
    if (!*line || *line == '#')
        return release_held(reader, false);
    if (perf_has_frame_indent(line) && perf_parse_frame(line, &frame))
        return take_frame(reader, &frame, follows_frame);
    int r = release_held(reader, false);
    if (r < 0 || (reader->in_sample && perf_is_trailer(line)))
        return r;
    perf_parse_sample(line, &sample);
    if (perf_sample_is_certain(&sample) &&
        (!sample.event.untimed || !perf_parse_source(line, &source, &inlined)))
        return take_sample(reader, &sample, line, LAYOUT_CERTAIN);
    if (reader->in_sample && perf_parse_source(line, &source, &inlined)) {
        perf_fault_add_source(&reader->fault, source, inlined);
        reader->after_frame = follows_frame;
        return 0;
    }
    /* `phys_addr` gets a line of its own under a chain. */
    if (follows_frame && sample.event.payload == skip_blanks(line) &&
        skip_word(sample.event.payload) - line == 16 && !strchr(line, '('))
        return 0;
    /* A chain that was pasted from a page may have lost its indent. */
    if (reader->layout == LAYOUT_CERTAIN && reader->in_sample && (is_blank(*line) || ends_with(line, ")")) &&
        perf_parse_frame(line, &frame))
        return take_frame(reader, &frame, follows_frame);
    return read_uncertain_line(reader, &sample, line);
}

static int read_perf_script(struct reading *reading)
{
    AUTO_FREE struct perf_reader *reader = calloc(1, sizeof(*reader));
    int r;

    if (!reader)
        return -ENOMEM;
    reader->reading = reading;
    reader->fault.tally = reading->tally;
    while ((r = lines_next(&reading->lines)) > 0 && (r = read_line(reader, reading->lines.text)) >= 0)
        ;
    if (r >= 0)
        r = release_held(reader, false);
    perf_fault_finish(&reader->fault);
    perf_mappings_release(&reader->fault.mappings);
    buffer_release(&reader->held);
    return r;
}

/* A title could pass for a sample without a time, so then it takes a fault event or an address. */
static bool claims_perf_script(char *line)
{
    struct perf_sample sample;
    struct perf_frame frame;
    uint8_t severity;

    if (*line == '#')
        return starts_with(line, "# event : name = ");
    if (perf_has_frame_indent(line))
        return true;
    perf_parse_sample(line, &sample);
    const struct event *event = &sample.event;
    if (perf_is_fault_event(event->name, &severity) ||
        (event->task.tid != UNKNOWN_ID &&
         (!event->untimed || event->cpu != UNKNOWN_ID || event->task.tgid != UNKNOWN_ID) &&
         (!event->untimed || !event->name.size)))
        return true;
    if (sample.is_tracepoint && (event->name.size || event->payload == line))
        return true;
    /* Lists of symbols start with an address too, but have no blank before it and no object after it. */
    if (perf_parse_frame(line, &frame) && frame.object.size && skip_word(skip_blanks(line)) - line > 5)
        return true;
    return event->payload > line && perf_parse_frame(event->payload, &frame) &&
           (!event->untimed || !event->name.size || skip_word(event->payload) - event->payload >= 6);
}

const struct format_reader perf_script_reader = {
    .traits.name = "perf-script",
    .claims_line = claims_perf_script,
    .read = read_perf_script,
    .has_events = true,
};
