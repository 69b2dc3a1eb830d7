#include "recordings/formats/perf_line.h"

/* Reads "[PID/]TID [CPU] TIME:" and returns what follows. */
static const char *parse_ids(const char *at, struct event *event)
{
    event->task.tgid = event->cpu = event->task.tid = UNKNOWN_ID;
    if (!scan_text(&at, "-1") && !scan_id(&at, &event->task.tid))
        return NULL;
    if (scan_char(&at, '/')) {
        event->task.tgid = event->task.tid;
        if (!scan_text(&at, "-1") && !scan_id(&at, &event->task.tid))
            return NULL;
    }
    if (!is_blank(*at))
        return NULL;
    at = skip_blanks(at);
    if (scan_char(&at, '[') && (!scan_id(&at, &event->cpu) || !scan_char(&at, ']')))
        return NULL;
    at = skip_blanks(at);
    return scan_time(&at, &event->time_ns) && scan_char(&at, ':') ? skip_blanks(at) : NULL;
}

static bool is_modifiers(struct slice text)
{
    return text.size <= 6 && strspn(text.text, "ukhHGpPSDIW") >= text.size;
}

/* "page-faults:u:", "page-faults/period=1/:" or "exceptions:page_fault_user:" */
static bool parse_name(const char *word, const char *end, struct perf_sample *sample)
{
    const char *mark = word + strcspn(word, ":/");

    if (end == word || end[-1] != ':' || mark == word)
        return false;
    struct slice rest = mark < end - 1 ? slice_between(mark + 1, end - 1) : (struct slice){"", 0};
    sample->is_tracepoint = *mark == ':' && !is_modifiers(rest);
    if (sample->is_tracepoint)
        sample->event.name = (struct slice){rest.text, strcspn(rest.text, ":")};
    else
        sample->event.name = slice_between(word, mark);
    if (*mark == ':' && !sample->is_tracepoint)
        sample->modifiers = rest;
    return sample->event.name.size > 0;
}

static bool parse_body(const char *at, struct perf_sample *sample)
{
    struct event *event = &sample->event;

    if (is_digit(*at) && is_blank(*skip_digits(at)) && scan_decimal(&at, &sample->period))
        at = skip_blanks(at);
    const char *end = skip_word(at);
    event->payload = skip_blanks(end);
    if (starts_with(at, "PERF_RECORD_"))
        event->name = slice_between(at, skip_name(at));
    else if (!parse_name(at, end, sample))
        return false;
    event->decode = sample->is_tracepoint ? payload_decode : payload_decode_text;
    return true;
}

bool perf_parse_sample(const char *line, struct perf_sample *sample)
{
    const char *comm = skip_blanks(line);

    *sample = (struct perf_sample){.period = 1};
    for (const char *end = skip_word(comm); *end; end = skip_word(skip_blanks(end))) {
        const char *body = parse_ids(skip_blanks(end), &sample->event);

        if (body) {
            /* perf calls a thread whose name it does not know ":TID". */
            bool unnamed = *comm == ':' && skip_digits(comm + 1 + (comm[1] == '-')) == end;

            sample->event.task.comm = unnamed ? (struct slice){0} : slice_between(comm, end);
            return parse_body(body, sample);
        }
    }
    return false;
}

/* The parenthesis that the text's last one closes: an object may end in " (deleted)". */
static const char *find_object(const char *start, const char *end)
{
    unsigned depth = 0;

    if (end == start || end[-1] != ')')
        return NULL;
    for (const char *at = end; at-- > start;) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0)
            return at == start || is_blank(at[-1]) ? at : NULL;
    }
    return NULL;
}

static struct slice unless_unknown(struct slice text)
{
    return slice_is(text, "[unknown]") ? (struct slice){0} : text;
}

bool perf_parse_frame(const char *text, struct perf_frame *frame)
{
    const char *at = skip_blanks(text);

    *frame = (struct perf_frame){0};
    if (!scan_hex(&at, &frame->address) || (*at && !is_blank(*at)))
        return false;
    at = skip_blanks(at);
    const char *end = at + strlen(at), *object = find_object(at, end);
    struct slice function = slice_trim(slice_between(at, object ?: end));
    const char *plus = memrchr(function.text, '+', function.size);

    frame->function = unless_unknown(plus && has_hex_prefix(plus + 1) ? slice_between(at, plus) : function);
    if (object)
        frame->object = unless_unknown(slice_between(object + 1, end - 1));
    frame->inlined = slice_is(frame->object, "inlined");
    if (frame->inlined)
        frame->object = (struct slice){0};
    return true;
}
