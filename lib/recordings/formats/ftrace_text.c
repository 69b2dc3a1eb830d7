/* ftrace's text, by itself or inside a systrace page. */
#include "base/text.h"
#include "recordings/formats/format.h"

#include <errno.h>
#include <inttypes.h>

struct text_reader {
    struct reading *reading;
    uint64_t raw_events;
    uint64_t first_raw_line;
};

/* "CPU:5 [LOST 12 EVENTS]" from the kernel, "CPU:5 [12 EVENTS DROPPED]" from trace-cmd, perhaps after
 * the name of an instance. */
static bool parse_loss(const char *at, uint64_t *count)
{
    if (!starts_with(at, "CPU:") && *skip_name(at) == ':')
        at = skip_blanks(skip_word(at));
    if (!scan_text(&at, "CPU:"))
        return false;
    at = skip_blanks(skip_digits(skip_blanks(at)));
    if (!scan_char(&at, '['))
        return false;
    scan_text(&at, "LOST ");
    scan_decimal(&at, count);
    return starts_with(skip_blanks(at), "EVENTS");
}

/* The header of a tracefs buffer that wrapped tells how much was overwritten. */
static bool parse_overwritten(const char *at, uint64_t *count)
{
    uint64_t kept = 0, written = 0;

    if (!scan_text(&at, "# entries-in-buffer/entries-written: ") || !scan_decimal(&at, &kept) ||
        !scan_char(&at, '/') || !scan_decimal(&at, &written) || written <= kept)
        return false;
    *count = written - kept;
    return true;
}

static bool is_remark(const char *text)
{
    return !*text || *text == '#' || starts_with(text, "=>") || starts_with(text, "cpus=") ||
           starts_with(text, "version = ") || (starts_with(text, "CPU ") && ends_with(text, " is empty")) ||
           streq(text, "TRACE:") || starts_with(text, "capturing trace...");
}

static int read_trace_line(struct text_reader *reader, const char *line)
{
    struct reading *reading = reader->reading;
    struct event event = {0};
    uint64_t lost = 0;

    /* An indented "#" starts the name of a thread, not a comment. */
    if (*line != '#' && ftrace_parse_line(line, &event)) {
        if (*event.payload == '[' && starts_with(event.payload, "[FAILED TO PARSE]") && !reader->raw_events++)
            reader->first_raw_line = reading->lines.number;
        return reading_take_text_event(reading, &event);
    }
    line = skip_blanks(line);
    if (parse_loss(line, &lost) || parse_overwritten(line, &lost))
        reading_lost(reading, lost);
    else if (!is_remark(line))
        return lines_reject(&reading->lines, "it is not an ftrace event");
    return 0;
}

static void warn_of_raw_events(const struct text_reader *reader)
{
    struct error warning;

    if (!reader->raw_events || reader->reading->lines.quiet)
        return;
    error_format(&warning,
                 "%s: warning: %" PRIu64
                 " events are marked [FAILED TO PARSE] and keep their raw fields; the "
                 "first is line %" PRIu64,
                 reader->reading->name, reader->raw_events, reader->first_raw_line);
    text_print_message("faultctl", warning.text);
}

static int read_ftrace(struct reading *reading)
{
    struct text_reader reader = {.reading = reading};
    int r;

    while ((r = lines_next(&reading->lines)) > 0 && (r = read_trace_line(&reader, reading->lines.text)) >= 0)
        ;
    if (r >= 0)
        warn_of_raw_events(&reader);
    return r;
}

static bool claims_ftrace(char *line)
{
    struct event event = {0};
    uint64_t lost = 0;

    return starts_with(line, "# tracer:") || parse_loss(line, &lost) || ftrace_parse_line(line, &event);
}

const struct format_reader ftrace_reader = {
    .traits.name = "ftrace",
    .claims_line = claims_ftrace,
    .read = read_ftrace,
    .has_events = true,
};

enum section {
    SECTION_PAGE,
    SECTION_OPENED, /* a data section, whose first line will tell what it holds */
    SECTION_TRACE,
};

static bool opens_section(const char *line)
{
    line = skip_blanks(line);
    return starts_with(line, "<script class=\"trace-data\"") || starts_with(line, "var linuxPerfData");
}

/* Old pages hold the trace in a JavaScript string, whose lines end in \n\ and whose last ends in \n"; */
static void strip_string_syntax(struct lines *lines)
{
    static const char *const endings[] = {"\\n\\", "\\n\";", "\";"};

    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        if (ends_with(lines->text, endings[i])) {
            lines->text[lines->size - strlen(endings[i])] = '\0';
            return;
        }
    }
}

/* Other sections hold JSON or the output of ps. */
static enum section judge_section(char *line)
{
    line += strspn(line, " \t");
    if (claims_ftrace(line))
        return SECTION_TRACE;
    return is_remark(line) ? SECTION_OPENED : SECTION_PAGE;
}

static int read_systrace(struct reading *reading)
{
    struct text_reader reader = {.reading = reading};
    struct lines *lines = &reading->lines;
    enum section section = SECTION_PAGE;
    bool found = false, in_string = false;
    int r;

    for (lines->split_long_lines = true; (r = lines_next(lines)) > 0;) {
        if (section == SECTION_PAGE) {
            section = opens_section(lines->text) ? SECTION_OPENED : SECTION_PAGE;
            in_string = *skip_blanks(lines->text) == 'v';
            continue;
        }
        bool closes = ends_with(lines->text, "</script>");
        if (closes)
            lines->text[lines->size - strlen("</script>")] = '\0';
        else if (in_string)
            strip_string_syntax(lines);
        if (section == SECTION_OPENED)
            section = judge_section(lines->text);
        found |= section == SECTION_TRACE;
        if (section == SECTION_TRACE && (r = read_trace_line(&reader, lines->text)) < 0)
            return r;
        section = closes ? SECTION_PAGE : section;
        lines->split_long_lines = section != SECTION_TRACE;
    }
    if (r >= 0 && !found)
        return error_set(reading->error, -EINVAL, "%s is a web page without systrace data", reading->name);
    if (r >= 0)
        warn_of_raw_events(&reader);
    return r;
}

static bool claims_systrace(char *line)
{
    const char *text = skip_blanks(line);

    return opens_section(text) || strncasecmp(text, "<!DOCTYPE html", 14) == 0 ||
           strncasecmp(text, "<html", 5) == 0 || starts_with(text, "<!-- BEGIN TRACE");
}

const struct format_reader systrace_reader = {
    .traits.name = "systrace",
    .claims_line = claims_systrace,
    .read = read_systrace,
    .has_events = true,
};
