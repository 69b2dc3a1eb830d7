/* Parses "COMM-PID (TGID) [CPU] FLAGS TIME: NAME: payload". */
#include "recordings/formats/format.h"

#define COMM_WIDTH 16

static const char *back_over_blanks(const char *line, const char *at)
{
    while (at > line && is_blank(at[-1]))
        at--;
    return at;
}

static const char *back_over_digits(const char *line, const char *at)
{
    while (at > line && is_digit(at[-1]))
        at--;
    return at;
}

/* trace-cmd puts "INSTANCE: " before the COMM, which it pads to a width that no real one reaches. */
static struct slice without_instance(struct slice comm)
{
    const char *colon = comm.size > COMM_WIDTH ? memmem(comm.text, comm.size - COMM_WIDTH, ": ", 2) : NULL;

    return colon ? slice_trim(slice_between(colon + 1, slice_end(comm))) : comm;
}

/* COMM may hold any character, so the task is read backwards from the CPU's bracket at `end`. */
static bool parse_task(const char *line, const char *end, struct task *task)
{
    const char *at = back_over_blanks(line, end);

    task->tgid = UNKNOWN_ID;
    if (at > line && at[-1] == ')') {
        const char *digits = at = back_over_digits(line, at - 1);

        scan_id(&digits, &task->tgid);
        while (at > line && (at[-1] == '-' || at[-1] == ' '))
            at--;
        if (at == line || at[-1] != '(')
            return false;
        at = back_over_blanks(line, at - 1);
    }
    const char *digits = at = back_over_digits(line, at);
    if (at == line || at[-1] != '-' || !scan_id(&digits, &task->tid))
        return false;
    task->comm = without_instance(slice_between(line, at - 1));
    if (slice_is(task->comm, "<...>"))
        task->comm = (struct slice){0};
    return true;
}

static inline bool scan_stamp(const char **cursor, int64_t *time_ns)
{
    const char *at = skip_blanks(*cursor);

    if (!scan_time(&at, time_ns) || !scan_char(&at, ':'))
        return false;
    *cursor = at;
    return true;
}

/* Returns what follows the time. */
static const char *parse_header(const char *line, const char *bracket, struct event *event)
{
    const char *at = bracket + 1;

    if (!scan_id(&at, &event->cpu) || !scan_char(&at, ']'))
        return NULL;
    if (!scan_stamp(&at, &event->time_ns)) {
        const char *flags = skip_blanks(at);

        at = flags;
        while (*at && !is_blank(*at) && at - flags <= 8)
            at++;
        if (!scan_stamp(&at, &event->time_ns))
            return NULL;
    }
    return parse_task(line, bracket, &event->task) ? skip_blanks(at) : NULL;
}

static bool set_body(struct event *event, struct slice name, const char *payload,
                     void (*decode)(const struct event *, struct fields *))
{
    event->name = name;
    event->payload = payload;
    event->decode = decode;
    return true;
}

static bool parse_body(const char *body, struct event *event)
{
    const char *at = skip_name(body);

    while (*at == '.' || *at == '-')
        at = skip_name(at + 1);
    struct slice name = slice_between(body, at);
    if (name.size && *at == ':')
        return set_body(event, name, skip_blanks(at + 1), payload_decode);
    if (name.size && *at == '(')
        return set_body(event, name, at + 1, payload_decode_arguments);
    if (name.size && scan_text(&at, " -> "))
        return set_body(event, name, at, payload_decode_result);
    if (name.size && starts_with(at, " <-"))
        return set_body(event, slice_of("function"), body, payload_decode_text);
    if (streq(body, "<stack trace>"))
        return set_body(event, slice_of("kernel_stack"), "", payload_decode_text);
    if (streq(body, "<user stack trace>"))
        return set_body(event, slice_of("user_stack"), "", payload_decode_text);
    /* Old kernels print a marker's text with no name before it. */
    return *body && body[1] == '|' &&
           set_body(event, slice_of("tracing_mark_write"), body, payload_decode_text);
}

bool ftrace_parse_line(const char *line, struct event *event)
{
    line = skip_blanks(line);
    for (const char *bracket = strchr(line, '['); bracket; bracket = strchr(bracket + 1, '[')) {
        const char *body = parse_header(line, bracket, event);

        if (body)
            return parse_body(body, event);
    }
    return false;
}
