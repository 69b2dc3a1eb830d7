/* The text of `perf script`: samples, each perhaps followed by its call chain. */
#include "recordings/formats/format.h"
#include "recordings/formats/perf_line.h"

#include <errno.h>

#define KERNEL_START (UINT64_C(1) << 63)
#define LARGEST_OFFSET (UINT64_C(1) << 32)
#define MAX_INLINED 64

enum family {
    FAMILY_TRACEPOINT = 1,
    FAMILY_ALL_FAULTS = 2,
    FAMILY_BY_SEVERITY = 4,
};

struct perf_reader {
    struct reading *reading;
    unsigned families;
    bool in_sample;
    bool pending; /* `fault` waits for its chain */
    bool from_tracepoint;
    struct fault fault;
    char comm[256];
    struct site sites[PROFILE_MAX_STACK_DEPTH];
    size_t count;
    text_id inlined[MAX_INLINED]; /* functions inlined at `inlined_at`, innermost first */
    size_t inlined_count;
    uint64_t inlined_at;
};

static struct profile *profile_of(const struct perf_reader *reader)
{
    return tally_profile(reader->reading->tally);
}

static text_id text_of(const struct perf_reader *reader, struct slice text)
{
    return text.size
               ? profile_string_sized(profile_of(reader), text.text, MIN(text.size, PROFILE_MAX_TEXT / 4))
               : 0;
}

/* A chain gives file offsets in place of addresses, except in old versions of perf. */
static struct site site_of(struct perf_reader *reader, const struct perf_frame *frame, bool in_chain)
{
    struct site site = {.address = frame->address};

    if (frame->function.size)
        site.symbol = tally_symbol(reader->reading->tally, frame->function, 0);
    if (frame->address >= KERNEL_START || slice_is(frame->object, "[kernel.kallsyms]")) {
        site.flags = SITE_KERNEL;
        return site;
    }
    site.object = text_of(reader, frame->object);
    if (in_chain && site.object && frame->object.text[0] == '/' && frame->address < LARGEST_OFFSET)
        site.flags = SITE_OFFSET;
    return site;
}

static void push_site(struct perf_reader *reader, struct site site)
{
    for (; reader->inlined_count; reader->inlined_count--) {
        struct symbol_row symbol = {reader->inlined[reader->inlined_count - 1], 0, site.symbol};

        site.symbol = profile_put_symbol(profile_of(reader), &symbol);
    }
    if (reader->count < ARRAY_SIZE(reader->sites))
        reader->sites[reader->count++] = site;
}

/* perf can print an inlined frame without the one that holds it, and then never tells its object. */
static void flush_inlined(struct perf_reader *reader)
{
    if (reader->inlined_count)
        push_site(reader, (struct site){.address = reader->inlined_at});
}

static int add_frame(struct perf_reader *reader, const struct perf_frame *frame)
{
    if (reader->count == ARRAY_SIZE(reader->sites) || reader->inlined_count == MAX_INLINED)
        return lines_fail(&reader->reading->lines,
                          "the call chain is deeper than the limit of %d frames, or %d "
                          "inlined ones",
                          PROFILE_MAX_STACK_DEPTH, MAX_INLINED);
    if (frame->address != reader->inlined_at)
        flush_inlined(reader);
    if (frame->inlined) {
        reader->inlined[reader->inlined_count++] = text_of(reader, frame->function);
        reader->inlined_at = frame->address;
    } else if (frame->address && frame->address != UINT64_MAX) {
        push_site(reader, site_of(reader, frame, true));
    }
    return 0;
}

static bool is_faulting_site(const struct perf_reader *reader, const struct site *site)
{
    const struct profile *profile = profile_of(reader);
    const struct site *traced = &reader->fault.site;

    if (reader->fault.mode == MODE_USER)
        return !(site->flags & SITE_KERNEL);
    return traced->symbol ? profile_symbol(profile, site->symbol)->function ==
                                profile_symbol(profile, traced->symbol)->function
                          : site->address == traced->address;
}

/* A tracepoint's chain starts with the kernel's fault handler. Returns where the faulting code is in it. */
static size_t find_traced_site(struct perf_reader *reader)
{
    uint64_t ip = reader->fault.site.address;
    size_t first = 0;

    while (first < reader->count && !is_faulting_site(reader, &reader->sites[first]))
        first++;
    if (first == reader->count || !(reader->sites[first].flags & SITE_OFFSET) || !ip)
        return first;
    struct site *site = &reader->sites[first];
    if (site->address != ip) {
        tally_set_load_address(reader->reading->tally, &reader->fault.task, site->object, ip - site->address);
        return first;
    }
    for (size_t i = first; i < reader->count; i++)
        reader->sites[i].flags &= ~(uint64_t)SITE_OFFSET;
    return first;
}

static void finish_sample(struct perf_reader *reader)
{
    struct fault *fault = &reader->fault;

    reader->in_sample = false;
    if (!reader->pending)
        return;
    flush_inlined(reader);
    size_t first = reader->from_tracepoint ? find_traced_site(reader) : 0;
    /* The first user frame under kernel ones was interrupted, but after a system call it is named the same.
     */
    for (size_t i = first + 1; i < reader->count; i++)
        reader->sites[i].flags |= SITE_RETURN;
    if (first < reader->count) {
        fault->site = reader->sites[first];
        fault->chain = tally_chain(reader->reading->tally, reader->sites + first, reader->count - first);
    }
    if (!fault->mode && fault->site.address)
        fault->mode = fault->site.flags & SITE_KERNEL ? MODE_KERNEL : MODE_USER;
    tally_fault(reader->reading->tally, fault);
    reader->pending = false;
    reader->count = 0;
}

static void hold_fault(struct perf_reader *reader, struct fault fault, enum family family)
{
    fault.task.comm.size = MIN(fault.task.comm.size, sizeof(reader->comm));
    fault.task.comm.text = memcpy(reader->comm, fault.task.comm.text ?: "", fault.task.comm.size);
    reader->fault = fault;
    reader->pending = true;
    reader->from_tracepoint = family == FAMILY_TRACEPOINT;
    reader->families |= family;
}

/* With `-F +addr` the data address, and perhaps its own symbol, stand before the instruction's. */
static const char *find_second_address(const char *payload)
{
    for (const char *at = skip_blanks(skip_word(payload)); *at; at = skip_blanks(skip_word(at))) {
        const char *end = at;
        uint64_t ignored = 0;

        if (scan_hex(&end, &ignored) && end - at >= 6 && is_blank(*end))
            return at;
    }
    return NULL;
}

static void take_software_fault(struct perf_reader *reader, const struct perf_sample *sample,
                                uint8_t severity)
{
    const char *payload = sample->event.payload, *second = find_second_address(payload);
    struct fault fault = fault_of_event(&sample->event, EVENT_USER_FAULT);
    struct perf_frame frame;

    fault.mode = slice_is(sample->modifiers, "u") ? MODE_USER : 0;
    fault.severity = severity;
    fault.weight = sample->period;
    if (sample->period > 1)
        profile_add_note(
            tally_profile(reader->reading->tally),
            "perf sampled these faults: counts are estimates, weighted by each sample's period.");
    if (perf_parse_frame(second ?: payload, &frame)) {
        fault.site = site_of(reader, &frame, false);
        fault.has_address = second && scan_hex(&payload, &fault.address);
    }
    hold_fault(reader, fault, severity ? FAMILY_BY_SEVERITY : FAMILY_ALL_FAULTS);
}

static int take_sample(struct perf_reader *reader, struct perf_sample *sample)
{
    struct reading *reading = reader->reading;
    struct event *event = &sample->event;
    enum known_event type = known_event_of(event->name);
    const char *lost = event->payload;
    uint64_t count = 0;

    finish_sample(reader);
    reader->in_sample = true;
    if (slice_is(event->name, "PERF_RECORD_LOST") && scan_text(&lost, "lost ") && scan_decimal(&lost, &count))
        reading_lost(reading, count);
    if (starts_with(event->name.text, "PERF_RECORD_"))
        return 0;
    if (reading->tally && (type == EVENT_USER_FAULT || type == EVENT_KERNEL_FAULT)) {
        struct fault fault = fault_of_event(event, type);

        if (!fault_from_payload(reading->tally, event->payload, &fault))
            return lines_reject(&reading->lines, "the fault lacks a readable ip or error_code");
        fault.weight = sample->period;
        hold_fault(reader, fault, FAMILY_TRACEPOINT);
    } else if (reading->tally && (slice_is(event->name, "page-faults") || slice_is(event->name, "faults"))) {
        take_software_fault(reader, sample, 0);
    } else if (reading->tally && slice_is(event->name, "minor-faults")) {
        take_software_fault(reader, sample, SEVERITY_MINOR);
    } else if (reading->tally && slice_is(event->name, "major-faults")) {
        take_software_fault(reader, sample, SEVERITY_MAJOR);
    } else {
        return reading_take_text_event(reading, event);
    }
    return 0;
}

static int read_line(struct perf_reader *reader, const char *line)
{
    struct perf_sample sample;
    struct perf_frame frame;

    /* A blank line does not end a chain: some editors put one after every line. */
    if (!*line || *line == '#')
        return 0;
    if (perf_parse_sample(line, &sample))
        return take_sample(reader, &sample);
    if (!reader->in_sample || !is_blank(*line) || !perf_parse_frame(line, &frame)) {
        /* Frames that follow may belong to this line, and not to the sample before. */
        if (!is_blank(*line))
            finish_sample(reader);
        return lines_reject(&reader->reading->lines, "it is neither a sample nor a frame of perf script");
    }
    return reader->pending ? add_frame(reader, &frame) : 0;
}

static int read_perf_script(struct reading *reading)
{
    AUTO_FREE struct perf_reader *reader = calloc(1, sizeof(*reader));
    int r;

    if (!reader)
        return -ENOMEM;
    reader->reading = reading;
    while ((r = lines_next(&reading->lines)) > 0 && (r = read_line(reader, reading->lines.text)) >= 0)
        ;
    finish_sample(reader);
    if (reader->families & (reader->families - 1))
        profile_add_note(profile_of(reader),
                         "perf recorded several events that each count the same faults, so "
                         "a fault may be counted more than once.");
    return r;
}

static bool claims_perf_script(char *line)
{
    struct perf_sample sample;

    return *line != '#' && perf_parse_sample(line, &sample);
}

const struct format_reader perf_script_reader = {
    .traits.name = "perf-script",
    .claims_line = claims_perf_script,
    .read = read_perf_script,
    .has_events = true,
};
