/* Tells a recording's format from its content. */
#include "recordings/formats/format.h"

#include <errno.h>

#define TRACE_DAT_MAGIC "\x17\x08\x44tracing"
#define PERF_DATA_MAGIC "PERFILE2"
#define MAX_PREAMBLE ((size_t)4 << 20)

static const struct {
    const char *name;
    const struct format_reader *reader;
} formats[] = {
    {"ftrace", &ftrace_reader},       {"systrace", &systrace_reader},   {"perf-script", &perf_script_reader},
    {"pinatrace", &pinatrace_reader}, {"kona", &fault_csv_reader},      {"eden", &fault_csv_reader},
    {"fltrace", &fault_csv_reader},   {"trace-dat", &trace_dat_reader}, {"trace.dat", &trace_dat_reader},
    {"perf", &perf_script_reader},    {"perf-data", &perf_data_reader}, {"ctf", &ctf_reader},
};

const struct format_reader *format_by_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return formats[i].reader;
    return NULL;
}

/* Files that people may well give, and what to give in their place. */
static const char *advice_for_binary(const struct buffer *head)
{
    static const struct {
        const char *magic;
        const char *advice;
    } known[] = {
        {"\177ELF", "is a program; give it with --binary, beside a recording"},
        {"PK\3\4", "is a zip archive or a workbook; unpack it, or save it as CSV"},
        {"BZh9", "is compressed with bzip2; pipe it through `bzip2 -dc`"},
        {"\xc1\x1f\xfc\xc1", "is one stream of a CTF trace; give its folder"},
        {"\x57\x1d\xd1\x75", "is the metadata of a CTF trace; give its folder"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (starts_with(head->data, known[i].magic))
            return known[i].advice;
    return NULL;
}

struct detection {
    const struct format_reader *reader;
    struct buffer line;
    bool has_content;
    bool has_remarks;
    bool is_maps;
};

static int examine_line(struct detection *detection, const char *text, size_t size)
{
    struct region region;
    struct slice name;

    if (size >= 3 && starts_with(text, "\xef\xbb\xbf"))
        return examine_line(detection, text + 3,
                            memmem(text + 3, size - 3, "\xef\xbb\xbf", 3) ? 0 : size - 3);
    while (size && is_blank(text[size - 1]))
        size--;
    if (size == 0)
        return 0;
    buffer_clear(&detection->line);
    int r = buffer_append(&detection->line, text, size);
    if (r < 0)
        return r;
    char *line = detection->line.data;
    for (size_t i = 0; i < ARRAY_SIZE(formats) && !detection->reader; i++)
        if (formats[i].reader->claims_line && formats[i].reader->claims_line(line))
            detection->reader = formats[i].reader;
    bool remark = *line == '#' || starts_with(line, "cpus=") || starts_with(line, "version = ") ||
                  ends_with(line, " is empty");
    detection->has_remarks |= remark;
    detection->has_content |= !remark;
    detection->is_maps |= maps_parse_line(line, &region, &name);
    return 0;
}

static int examine_text(struct stream *stream, struct detection *detection)
{
    const struct buffer *head = &stream->ahead;
    size_t start = 0, at = 0;

    while (!detection->reader && at < MAX_PREAMBLE) {
        int more = stream_peek(stream, at + 1);

        if (more < 0)
            return more;
        if (at - start > LINE_MAX_BYTES)
            return -E2BIG;
        if (!more || head->data[at] == '\n' || head->data[at] == '\r') {
            int r = examine_line(detection, head->data + start, at - start);

            if (r < 0 || !more)
                return r;
            start = at + 1;
        }
        at++;
    }
    return 0;
}

int format_detect(struct reading *reading, const struct format_reader **out)
{
    const struct buffer *head = &reading->stream->ahead;
    struct detection detection = {0};
    const char *name = reading->name;
    int r = stream_peek(reading->stream, strlen(TRACE_DAT_MAGIC));

    if (r < 0)
        return stream_explain(r, name, reading->error);
    if (starts_with(head->data, TRACE_DAT_MAGIC)) {
        *out = &trace_dat_reader;
        return 0;
    }
    if (starts_with(head->data, PERF_DATA_MAGIC)) {
        *out = &perf_data_reader;
        return 0;
    }
    if (advice_for_binary(head))
        return error_set(reading->error, -EINVAL, "%s %s", name, advice_for_binary(head));
    r = examine_text(reading->stream, &detection);
    buffer_release(&detection.line);
    if (r == -E2BIG)
        return error_set(reading->error, r, "%s is not a recording: a line is longer than the limit of 1 MiB",
                         name);
    if (r < 0)
        return stream_explain(r, name, reading->error);
    if (!detection.reader && detection.is_maps)
        return error_set(reading->error, -EINVAL,
                         "%s lists mappings; give it with --maps, beside a recording", name);
    if (!detection.reader && detection.has_content)
        return error_set(
            reading->error, -EINVAL,
            "%s is not a snapshot or a recording: no line is ftrace text, perf script, pinatrace or "
            "a CSV header with time or tstamp, and ip",
            name);
    if (!detection.reader && !detection.has_remarks)
        return error_set(reading->error, -EINVAL, "%s is empty", name);
    *out = detection.reader ?: &ftrace_reader;
    return 0;
}
