/* The columns of a sample's line, up to its event. */
#include "recordings/formats/perf_line.h"

#include "model/rows.h"

/* What perf pads these columns to, at least. */
#define COMM_WIDTH 16
#define ID_WIDTH 5
#define PERIOD_WIDTH 10

bool perf_is_fault_event(struct slice name, uint8_t *severity)
{
    *severity = 0;
    if (slice_is(name, "minor-faults"))
        *severity = SEVERITY_MINOR;
    if (slice_is(name, "major-faults"))
        *severity = SEVERITY_MAJOR;
    return *severity || slice_is(name, "page-faults") || slice_is(name, "faults");
}

static bool consists_of(struct slice text, const char *characters)
{
    return text.size && strspn(text.text, characters) >= text.size;
}

/* "page-faults:u:", "page-faults/period=1/:", "exceptions:page_fault_user:" or "PERF_RECORD_LOST" */
static bool parse_event(struct slice word, struct perf_sample *sample)
{
    const char *end = slice_end(word);

    if (starts_with(word.text, "PERF_RECORD_")) {
        sample->event.name = slice_between(word.text, skip_name(word.text));
        return true;
    }
    if (word.size < 2 || end[-1] != ':' || !is_name_char(*word.text) || slice_is(word, "insn:") ||
        slice_is(word, "ilen:"))
        return false;
    const char *mark = word.text + strcspn(word.text, ":/");
    struct slice rest = slice_between(MIN(mark + 1, end - 1), end - 1);
    sample->is_tracepoint = *mark == ':' && rest.size && *rest.text != ':' &&
                            (rest.size > 6 || !consists_of(rest, "ukhHGpPSDIW"));
    sample->event.name = sample->is_tracepoint ? (struct slice){rest.text, strcspn(rest.text, ":")}
                                               : slice_between(word.text, mark);
    if (*mark == ':' && !sample->is_tracepoint)
        sample->modifiers = rest;
    return true;
}

static struct slice word_at(const char *at)
{
    at = skip_blanks(at);
    return slice_between(at, skip_word(at));
}

static struct slice last_word(struct slice text)
{
    const char *start = slice_end(text);

    while (start > text.text && !is_blank(start[-1]))
        start--;
    return slice_between(start, slice_end(text));
}

static struct slice trim_end(const char *start, const char *end)
{
    while (end > start && is_blank(end[-1]))
        end--;
    return slice_between(start, end);
}

static struct slice without_last_word(struct slice text)
{
    return trim_end(text.text, last_word(text).text);
}

/* With its padding, but without the blank that ends the column before. */
static size_t last_word_width(struct slice text)
{
    size_t before = without_last_word(text).size;

    return text.size - before - (before > 0);
}

static bool parse_cpu(struct slice word, int32_t *cpu)
{
    const char *at = word.text;

    return scan_char(&at, '[') && (scan_text(&at, "-01") || scan_id(&at, cpu)) && scan_char(&at, ']') &&
           at == slice_end(word);
}

static bool parse_ids(struct slice word, struct task *out)
{
    struct task task = {.tid = UNKNOWN_ID, .tgid = UNKNOWN_ID};
    const char *at = word.text;

    if (!scan_text(&at, "-1") && !scan_id(&at, &task.tid))
        return false;
    if (scan_char(&at, '/')) {
        task = (struct task){.tid = UNKNOWN_ID, .tgid = task.tid};
        if (!scan_text(&at, "-1") && !scan_id(&at, &task.tid))
            return false;
    }
    if (at == slice_end(word))
        *out = task;
    return at == slice_end(word);
}

static bool is_id_or_cpu(struct slice word)
{
    return parse_ids(word, &(struct task){0}) || parse_cpu(word, &(int32_t){0});
}

static bool parse_period(struct slice word, struct perf_sample *sample)
{
    sample->has_period = consists_of(word, "0123456789") && scan_decimal(&word.text, &sample->period);
    return sample->has_period;
}

/* A COMM may end in a number too. That one is short and not padded, or it ends where a padded COMM does. */
static bool ends_in_id(struct slice head, const struct event *event)
{
    if (last_word_width(head) >= ID_WIDTH || last_word(head).size > 2 ||
        memchr(last_word(head).text, '/', last_word(head).size))
        return head.size != COMM_WIDTH || !is_blank(*head.text) || last_word_width(head) < COMM_WIDTH;
    return !event->untimed && (head.size != COMM_WIDTH || !is_blank(*head.text));
}

/* COMM may hold any character, so the columns before the time or the event are read from the right. */
static void parse_head(struct slice head, struct perf_sample *sample)
{
    struct event *event = &sample->event;

    if (event->untimed && last_word_width(head) >= PERIOD_WIDTH && parse_period(last_word(head), sample))
        head = without_last_word(head);
    if (last_word(head).size > 8 && last_word(head).text[2] == ':' &&
        consists_of(last_word(without_last_word(head)), "0123456789-"))
        head = without_last_word(without_last_word(head));
    if (consists_of(last_word(head), "KUHGgMESp") &&
        (is_id_or_cpu(last_word(without_last_word(head))) || starts_with(slice_end(head), "     "))) {
        char level = *last_word(head).text;

        sample->mode = level == 'U' ? MODE_USER : (level == 'K' ? MODE_KERNEL : 0);
        head = without_last_word(head);
    }
    if (parse_cpu(last_word(head), &event->cpu))
        head = without_last_word(head);
    if (ends_in_id(head, event) && parse_ids(last_word(head), &event->task))
        head = without_last_word(head);
    head = slice_trim(head);
    /* perf calls a thread whose name it does not know ":TID". */
    if (head.size &&
        !(*head.text == ':' && consists_of((struct slice){head.text + 1, head.size - 1}, "-0123456789")))
        event->task.comm = head;
}

static bool parse_time(struct slice word, int64_t *time_ns)
{
    const char *at = word.text;
    int64_t time = 0;

    if (!scan_time(&at, &time) || !scan_char(&at, ':') || at != slice_end(word))
        return false;
    *time_ns = time;
    return true;
}

/* Returns where the payload starts. */
static const char *parse_after_time(const char *at, struct perf_sample *sample)
{
    struct slice word = word_at(at);

    if (!perf_is_address_column(at, word.text) && parse_period(word, sample))
        word = word_at(at = slice_end(word));
    return skip_blanks(parse_event(word, sample) ? slice_end(word) : at);
}

static bool starts_payload(const char *line, const char *previous_end, const char *word)
{
    /* At the start of a line, a short COMM such as "dd" is padded as an address is. */
    if (previous_end == line && skip_word(word) - line == COMM_WIDTH && skip_word(word) - word < 6)
        return false;
    return !*word || starts_with(word, "address=") || perf_is_address_column(previous_end, word);
}

/* Without a time, the event must be told from a COMM such as "tmux: server". */
static bool parse_untimed_event(const char *line, struct slice word, struct perf_sample *sample)
{
    if (slice_end(word)[-1] != ':' && *word.text != 'P')
        return false;
    struct perf_sample found = *sample;
    uint8_t severity;

    if (!parse_event(word, &found))
        return false;
    if (!found.is_tracepoint && !perf_is_fault_event(found.event.name, &severity) &&
        !starts_with(word.text, "PERF_RECORD_") && !is_id_or_cpu(last_word(trim_end(line, word.text))) &&
        !starts_payload(line, slice_end(word), skip_blanks(slice_end(word))))
        return false;
    *sample = found;
    return true;
}

void perf_parse_sample(const char *line, struct perf_sample *sample)
{
    struct event *event = &sample->event;
    const char *head_end = line;

    *sample = (struct perf_sample){
        .event = {.task = {UNKNOWN_ID, UNKNOWN_ID, {0}}, .cpu = UNKNOWN_ID, .name = {"", 0}, .untimed = true},
        .period = 1,
    };
    while (!event->payload) {
        struct slice word = word_at(head_end);

        if (starts_payload(line, head_end, word.text)) {
            event->payload = word.text;
        } else if (parse_time(word, &event->time_ns)) {
            event->untimed = false;
            event->payload = parse_after_time(slice_end(word), sample);
        } else if (parse_untimed_event(line, word, sample)) {
            event->payload = skip_blanks(slice_end(word));
        } else {
            head_end = slice_end(word);
        }
    }
    parse_head(slice_between(line, head_end), sample);
    sample->is_tracepoint |= starts_with(event->payload, "address=");
    event->decode = sample->is_tracepoint ? payload_decode : payload_decode_text;
}

bool perf_sample_is_certain(const struct perf_sample *sample)
{
    const struct event *event = &sample->event;
    uint8_t severity;

    return !event->untimed || sample->is_tracepoint || perf_is_fault_event(event->name, &severity) ||
           starts_with(event->name.text, "PERF_RECORD_") ||
           (event->name.size &&
            (event->task.tid != UNKNOWN_ID || event->cpu != UNKNOWN_ID || sample->has_period));
}
