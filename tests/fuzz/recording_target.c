#include "fuzz.h"
#include "recordings/columns.h"
#include "recordings/formats/format.h"
#include "wire/json.h"

struct checking_sink {
    struct event_sink sink;
    struct fields fields;
    struct columns *columns;
};

/* A number is written out as it is, so it must be one in JSON. */
static int check_event(struct event_sink *sink, const struct event *event)
{
    struct checking_sink *checker = (struct checking_sink *)sink;
    const struct cell *cells = NULL;

    fields_clear(&checker->fields);
    event->decode(event, &checker->fields);
    int count = checker->fields.error
                    ?: columns_spread(checker->columns, event->name, &checker->fields, true, &cells);
    for (int i = 0; cells && i < count; i++) {
        if (cells[i].type != FIELD_NUMBER)
            continue;
        AUTO(json_decref)
        json_t *number = json_loads(cells[i].text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
        FUZZ_CHECK(json_is_number(number));
    }
    return MIN(count, 0);
}

static void read_into(const struct format_reader *format, const uint8_t *data, size_t size,
                      struct reading reading)
{
    struct error error;

    reading.name = "input";
    reading.fd = -1;
    reading.error = &error;
    FUZZ_CHECK(stream_from_memory(data, size, &reading.stream) == 0);
    if (format || (stream_decode(&reading.stream) >= 0 && format_detect(&reading, &format) >= 0)) {
        reading.lines =
            (struct lines){.stream = reading.stream, .name = reading.name, .quiet = true, .error = &error};
        /* What libtracecmd and perf do with a damaged file is not ours to fix. */
        if (format != &trace_dat_reader && format != &perf_data_reader &&
            (reading.tally || format->has_events))
            format->read(&reading);
    }
    lines_release(&reading.lines);
    stream_free(reading.stream);
}

void fuzz_recording(const struct format_reader *format, const uint8_t *data, size_t size)
{
    struct recording_options options = {
        .keep_hypercall_log = size & 1, .keep_pages = size & 2, .keep_timeline = size & 4};
    struct tally_setup setup = {
        .options = &options, .since_ns = INT64_MIN, .until_ns = INT64_MAX, .origin_ns = INT64_MAX};
    struct checking_sink checker = {.sink.event = check_event};
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(tally_free) struct tally *tally = NULL;

    FUZZ_CHECK(profile_new(&profile) == 0 && columns_new(&checker.columns) == 0);
    if (size & 8)
        address_space_add(&setup.maps, &(struct region){.start = 0x400000,
                                                        .end = 0x500000,
                                                        .is_file = true,
                                                        .name = profile_string(profile, "/bin/demo")});
    FUZZ_CHECK(tally_new(profile, &setup, (format ?: &ftrace_reader)->traits, &tally) == 0);
    read_into(format, data, size, (struct reading){.options = &options, .tally = tally});
    tally_store(tally);
    read_into(format, data, size, (struct reading){.options = &options, .sink = &checker.sink});
    address_space_release(&setup.maps);
    fields_release(&checker.fields);
    columns_free(checker.columns);
}
