#include "views/pprof.h"

#include "base/table.h"
#include "base/text.h"
#include "model/words.h"
#include "protobuf.h"
#include "query/frames.h"
#include "query/report.h"
#include "views/flame.h"
#include "views/measure.h"

#include <errno.h>
#include <zlib.h>

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING,
       PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_COMMENT = 13, PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
/* clang-format on */

#define GZIP_WINDOW_BITS (15 + 16)

static const char *const type_names[] = {
    [SORT_COUNT] = "faults", [SORT_TIME] = "time", [SORT_MAJOR] = "major"};

struct writer {
    struct profile *profile;
    struct profile *strings; /* its ids are the file's: 0 is the empty string in both */
    struct table *functions, *locations, *mappings;
    struct buffer out, scratch;
    size_t type_count;
    bool without_addresses;
};

static uint32_t string(struct writer *writer, const char *text)
{
    buffer_clear(&writer->scratch);
    text_append_printable(&writer->scratch, text ?: "");
    return writer->scratch.size ? profile_string(writer->strings, writer->scratch.data) : 0;
}

/* True if the key is new, and so has to be written. */
static bool number_once(struct writer *writer, struct table *table, uint32_t first, uint32_t second,
                        uint32_t *id)
{
    int r = table_intern(table, (uint32_t[]){first, second}, id);

    if (r < 0)
        writer->out.error = r;
    return r > 0;
}

static void add_line(struct writer *writer, struct buffer *location, const char *function, const char *source)
{
    AUTO_BUFFER struct buffer message = {0};
    const char *colon = source ? strrchr(source, ':') : NULL;
    AUTO_FREE char *path = colon ? strndup(source, colon - source) : NULL;
    uint32_t name = string(writer, function), file = string(writer, path), id = 0;

    if (number_once(writer, writer->functions, name, file, &id)) {
        protobuf_number(&message, FUNCTION_ID, id);
        protobuf_number(&message, FUNCTION_NAME, name);
        protobuf_number(&message, FUNCTION_FILE, file);
        protobuf_nest(&writer->out, PROFILE_FUNCTION, &message);
    }
    protobuf_number(&message, LINE_FUNCTION, id);
    protobuf_number(&message, LINE_NUMBER, colon ? strtoul(colon + 1, NULL, 10) : 0);
    protobuf_nest(location, LOCATION_LINE, &message);
}

/* It claims to have all names, so that pprof does not look for the binary. */
static uint32_t mapping_of(struct writer *writer, uint32_t object)
{
    const struct object_row *row = profile_object(writer->profile, object);
    AUTO_BUFFER struct buffer message = {0};
    uint32_t id = 0;

    if (!number_once(writer, writer->mappings, object, 0, &id))
        return id;
    protobuf_number(&message, MAPPING_ID, id);
    protobuf_number(&message, MAPPING_FILE, string(writer, profile_text(writer->profile, row->path)));
    protobuf_number(&message, MAPPING_BUILD_ID, string(writer, profile_text(writer->profile, row->build_id)));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        protobuf_number(&message, flag, true);
    protobuf_nest(&writer->out, PROFILE_MAPPING, &message);
    return id;
}

/* Outside files, an offset is an address. */
static bool is_named_by_address(const struct profile *profile, uint32_t place)
{
    const struct place_row *row = profile_place(profile, place);
    uint32_t kind = profile_object(profile, row->object)->kind;

    return !profile_symbol(profile, row->symbol)->function &&
           (!row->object || kind == OBJECT_KERNEL || kind == OBJECT_GENERATED);
}

/* The location of a frame, or of a word that stands in for frames. */
static uint32_t location_of(struct writer *writer, uint32_t frame, const char *word)
{
    struct profile *profile = writer->profile;
    struct frame_row row = *profile_frame(profile, frame);
    struct frame_walk walk = frame_walk_start(profile, 0, frame);
    AUTO_BUFFER struct buffer message = {0};
    struct shown_frame shown;
    uint32_t id = 0;
    char address[24];

    if (writer->without_addresses && !word && is_named_by_address(profile, row.place))
        return location_of(writer, 0, "[unknown]");
    if (writer->without_addresses)
        row.ip = 0;
    if (!number_once(writer, writer->locations, writer->without_addresses ? row.place : frame,
                     word ? string(writer, word) : 0, &id))
        return id;
    snprintf(address, sizeof(address), "0x%llx", (unsigned long long)row.ip);
    protobuf_number(&message, LOCATION_ID, id);
    protobuf_number(&message, LOCATION_MAPPING,
                    mapping_of(writer, profile_place(profile, row.place)->object));
    protobuf_number(&message, LOCATION_ADDRESS, row.ip);
    if (word)
        add_line(writer, &message, word, NULL);
    while (frame_walk_next(&walk, &shown))
        add_line(writer, &message, profile_text(profile, shown.function) ?: address,
                 profile_text(profile, shown.source));
    protobuf_nest(&writer->out, PROFILE_LOCATION, &message);
    return id;
}

static void add_label(struct writer *writer, struct buffer *sample, const char *key, const char *text,
                      uint32_t number)
{
    AUTO_BUFFER struct buffer label = {0};

    if (!text && !number)
        return;
    protobuf_number(&label, LABEL_KEY, string(writer, key));
    protobuf_number(&label, text ? LABEL_TEXT : LABEL_NUMBER, text ? string(writer, text) : number);
    protobuf_nest(sample, SAMPLE_LABEL, &label);
}

static void add_sample(struct writer *writer, const struct group *group)
{
    const struct profile *profile = writer->profile;
    const struct fault_row *fault = group->fault;
    const struct process_row *process =
        profile_process(profile, profile_thread(profile, fault->thread)->process);
    AUTO_BUFFER struct buffer sample = {0}, list = {0};

    if (!fault->stack)
        protobuf_varint(&list, location_of(writer, fault->frame,
                                           fault->frame ? NULL : (group->other ? "[other]" : "[unknown]")));
    for (uint32_t stack = fault->stack; stack; stack = profile_stack(profile, stack)->caller)
        protobuf_varint(&list, location_of(writer, profile_stack(profile, stack)->frame, NULL));
    if (fault->frame && !profile_stack(profile, fault->stack)->complete)
        protobuf_varint(&list, location_of(writer, 0, INCOMPLETE_FRAME));
    protobuf_nest(&sample, SAMPLE_LOCATIONS, &list);
    for (size_t type = 0; type < writer->type_count; type++)
        protobuf_varint(&list, sums_measure(&group->sums, type));
    protobuf_nest(&sample, SAMPLE_VALUES, &list);
    add_label(writer, &sample, "pid", NULL, process->pid);
    add_label(writer, &sample, "comm", profile_text(profile, thread_comm(profile, fault->thread)), 0);
    add_label(writer, &sample, "kind", kind_word(fault->kind), 0);
    add_label(writer, &sample, "cause", cause_word(fault->cause), 0);
    protobuf_nest(&writer->out, PROFILE_SAMPLE, &sample);
}

static const char *type_name(const struct pprof_job *job, size_t type)
{
    return job->counts_bytes ? "inuse_space" : type_names[type];
}

static const char *type_unit(const struct pprof_job *job, size_t type)
{
    return job->counts_bytes ? "bytes" : type == SORT_TIME ? "nanoseconds" : "count";
}

static void add_description(struct writer *writer, const struct pprof_job *job)
{
    AUTO_STRING_LIST struct string_list caveats = {0};
    AUTO_BUFFER struct buffer message = {0};
    double since = MAX(row_number(job->summary->window, FIELD_SINCE), 0);
    double until = MAX(row_number(job->summary->window, FIELD_UNTIL), since);

    writer->out.error = writer->out.error ?: answer_caveats(job->summary, &caveats);
    for (size_t type = 0; type < writer->type_count; type++) {
        protobuf_number(&message, TYPE_NAME, string(writer, type_name(job, type)));
        protobuf_number(&message, TYPE_UNIT, string(writer, type_unit(job, type)));
        protobuf_nest(&writer->out, PROFILE_SAMPLE_TYPE, &message);
    }
    protobuf_number(&writer->out, PROFILE_DEFAULT_TYPE, string(writer, type_name(job, job->weight)));
    protobuf_number(&writer->out, PROFILE_TIME, (uint64_t)(since * 1e9));
    protobuf_number(&writer->out, PROFILE_DURATION, (uint64_t)((until - since) * 1e9));
    for (size_t i = 0; i < caveats.count; i++)
        protobuf_number(&writer->out, PROFILE_COMMENT, string(writer, caveats.items[i]));
    for (text_id id = 0; id <= profile_string_count(writer->strings); id++) {
        const char *text = profile_text(writer->strings, id) ?: "";

        protobuf_bytes(&writer->out, PROFILE_STRING, text, strlen(text));
    }
}

static int write_gzip(FILE *out, const struct buffer *data)
{
    z_stream stream = {.next_in = (Bytef *)data->data, .avail_in = data->size};
    Bytef chunk[16384];
    int r = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);

    while (r == Z_OK) {
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        r = deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return r == Z_STREAM_END ? 0 : -ENOMEM;
}

static void writer_release(struct writer *writer)
{
    profile_free(writer->strings);
    table_free(writer->functions);
    table_free(writer->locations);
    table_free(writer->mappings);
    buffer_release(&writer->out);
    buffer_release(&writer->scratch);
}

int pprof_write(const struct pprof_job *job, FILE *out)
{
    __attribute__((cleanup(writer_release))) struct writer writer = {
        .profile = job->profile, .without_addresses = job->without_addresses};
    AUTO(query_free) struct query *query = NULL;
    AUTO(report_free) struct report *report = NULL;
    struct table **tables[] = {&writer.functions, &writer.locations, &writer.mappings};
    int r = query_regroup(job->query, KEYS(KEY_PID, KEY_COMM, KEY_STACK, KEY_KIND, KEY_CAUSE), &query);

    if (r < 0)
        return r;
    query_set_limit(query, query_limit(job->query));
    r = report_new(job->profile, query, &report) ?: profile_new(&writer.strings);
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(tables); i++)
        r = table_new(2 * sizeof(uint32_t), 2 * sizeof(uint32_t), INT32_MAX, tables[i]);
    if (r < 0)
        return r;
    writer.type_count = row_knows(job->summary->totals, FIELD_TIME_NS) || job->weight != SORT_COUNT
                            ? ARRAY_SIZE(type_names)
                            : 1;
    for (size_t i = 0; i < report_count(report); i++)
        add_sample(&writer, report_group(report, i));
    add_description(&writer, job);
    return writer.out.error ?: profile_error(writer.strings) ?: write_gzip(out, &writer.out);
}
