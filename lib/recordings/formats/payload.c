/* Splits the text that ftrace prints for an event into typed fields. */
#include "recordings/formats/payload.h"

#include <inttypes.h>

#define MAX_NUMBER_LENGTH 36
#define RAW_FIELDS_MARK "[FAILED TO PARSE]"

static bool is_hex(struct slice value)
{
    const char *at = value.text;
    uint64_t ignored = 0;

    return has_hex_prefix(at) && scan_hex(&at, &ignored) && at == slice_end(value);
}

static bool is_decimal(struct slice value)
{
    const char *digits = value.text + (value.text[0] == '-'), *end = skip_digits(digits);

    if (end > digits && *end == '.' && is_digit(end[1]))
        end = skip_digits(end + 1);
    return end > digits && end == slice_end(value) && value.size <= MAX_NUMBER_LENGTH;
}

/* The word at `at` if it is a number, without any comma after it. */
static struct slice number_at(const char *at)
{
    struct slice word = slice_between(at, skip_word(at));

    if (word.size && at[word.size - 1] == ',')
        word.size--;
    return is_decimal(word) || is_hex(word) ? word : (struct slice){0};
}

static bool is_cpu_mask(struct slice name)
{
    return slice_is(name, "cpus") || slice_is(name, "cpumask");
}

static void add_value(struct fields *fields, struct slice name, int32_t index, struct slice value)
{
    if (!is_decimal(value) || is_cpu_mask(name)) {
        fields_add(fields, name, index, FIELD_TEXT, value);
        return;
    }
    const char *digits = value.text + (value.text[0] == '-');
    while (digits[0] == '0' && is_digit(digits[1]))
        digits++;
    if (value.text[0] == '-')
        fields_add_number(fields, name, index, FIELD_NUMBER, "-%.*s", (int)(slice_end(value) - digits),
                          digits);
    else
        fields_add(fields, name, index, FIELD_NUMBER, slice_between(digits, slice_end(value)));
}

/* The "=" of a word that starts with a key, or NULL. */
static const char *find_equals(const char *word)
{
    const char *at = word;

    if (!is_name_char(*at))
        return NULL;
    while (is_name_char(*at) || (*at && strchr(".-[]", *at)))
        at++;
    return *at == '=' && !starts_with(at, "==>") ? at : NULL;
}

/* Text runs to the next key or separator. */
static const char *text_end(const char *at)
{
    for (at = skip_word(at); *at;) {
        const char *next = skip_blanks(at);

        if (!*next || find_equals(next) || starts_with(next, "==>"))
            break;
        at = skip_word(next);
    }
    return at;
}

static struct slice next_element(const char **at)
{
    const char *start = *at + strspn(*at, " ,");

    *at = start + strcspn(start, " ,}");
    return slice_between(start, *at);
}

/* Returns what follows an array of numbers, or NULL if `open` starts anything else. */
static const char *add_array(struct fields *fields, struct slice name, const char *open)
{
    const char *at = open + 1;
    struct slice element;
    int32_t count = 0;

    while ((element = next_element(&at)).size)
        if (!is_decimal(element) && !is_hex(element))
            return NULL;
    if (*at != '}')
        return NULL;
    for (at = open + 1; (element = next_element(&at)).size;)
        add_value(fields, name, count++, element);
    if (count == 0)
        fields_add(fields, name, FIELD_EMPTY_ARRAY, FIELD_NUMBER, element);
    return at + 1;
}

/* Returns the end of the value. */
static const char *add_pair(struct fields *fields, struct slice name, const char *value)
{
    const char *end = *value == '{' ? add_array(fields, name, value) : NULL;
    struct slice number = number_at(value);

    if (end)
        return end;
    end = text_end(value);
    add_value(fields, name, FIELD_PLAIN, number.size ? number : slice_trim(slice_between(value, end)));
    return end;
}

/* "nr 0x64 a0 0x1", or "cpu: 3 freq: 800000". With NULL `fields`, only tells whether that is the form. */
static bool add_spaced_pairs(struct fields *fields, const char *at, bool is_hypercall)
{
    if (!*at)
        return false;
    while (*at) {
        struct slice name = slice_between(at, skip_name(at));
        uint64_t nr = 0;

        at = slice_end(name);
        scan_char(&at, ':');
        if (!name.size || is_digit(name.text[0]) || !is_blank(*at))
            return false;
        struct slice value = number_at(at = skip_blanks(at));
        if (!value.size)
            return false;
        if (fields && is_hypercall && slice_is(name, "nr") && scan_number(&at, &nr))
            fields_add_number(fields, name, FIELD_PLAIN, FIELD_NUMBER, "%" PRIu64, nr);
        else if (fields)
            add_value(fields, name, FIELD_PLAIN, value);
        at = skip_blanks(skip_word(at));
    }
    return true;
}

void payload_decode(const struct event *event, struct fields *out)
{
    const char *at = skip_blanks(event->payload);

    if (scan_text(&at, RAW_FIELDS_MARK))
        at = skip_blanks(at);
    if (add_spaced_pairs(NULL, at, false)) {
        add_spaced_pairs(out, at, slice_is(event->name, "kvm_hypercall"));
        return;
    }
    if (*at && !find_equals(at)) {
        bool is_clock = event->name.size > 6 && starts_with(event->name.text, "clock_");
        const char *end = strchr(at, '=') ? text_end(at) : at + strlen(at);

        fields_add(out, slice_of(is_clock ? "clk_name" : "text"), FIELD_PLAIN, FIELD_TEXT,
                   slice_between(at, end));
        at = end;
    }
    while (*(at = skip_blanks(at)) && !out->error) {
        const char *equals = find_equals(at);

        at = equals ? add_pair(out, slice_between(at, equals), equals + 1) : skip_word(at);
    }
}

/* The kernel prints a system call's arguments in hex, with or without saying so. */
void payload_decode_arguments(const struct event *event, struct fields *out)
{
    for (const char *at = event->payload; *at && *at != ')' && !out->error; at += strspn(at, ", ")) {
        struct slice name = slice_between(at, skip_name(at));

        at = slice_end(name);
        if (!name.size || !scan_text(&at, ": ")) {
            fields_add(out, slice_of("text"), FIELD_PLAIN, FIELD_TEXT, slice_of(name.text));
            return;
        }
        struct slice value = slice_between(at, at + strcspn(at, ",)"));
        uint64_t number = 0;
        if (!has_hex_prefix(at) && scan_hex(&at, &number) && at == slice_end(value))
            fields_add_number(out, name, FIELD_PLAIN, FIELD_TEXT, "0x%" PRIx64, number);
        else
            fields_add(out, name, FIELD_PLAIN, FIELD_TEXT, value);
        at = slice_end(value);
    }
}

void payload_decode_result(const struct event *event, struct fields *out)
{
    add_value(out, slice_of("ret"), FIELD_PLAIN, slice_of(event->payload));
}

void payload_decode_text(const struct event *event, struct fields *out)
{
    if (*event->payload)
        fields_add(out, slice_of("text"), FIELD_PLAIN, FIELD_TEXT, slice_of(event->payload));
}

bool event_is_marker(struct slice name)
{
    return slice_is(name, "tracing_mark_write") || slice_is(name, "print") || slice_is(name, "bprint") ||
           slice_is(name, "bputs");
}

/* The word at `*at`, if it ends in a colon. */
static bool scan_label(const char **at, struct slice *label)
{
    const char *end = skip_word(*at);

    if (end - *at < 2 || end[-1] != ':')
        return false;
    *label = slice_between(*at, end - 1);
    *at = skip_blanks(end);
    return true;
}

void event_open_marker(struct event *event)
{
    const char *at = event->payload;
    struct slice label;

    event->decode = payload_decode_text;
    if (!slice_is(event->name, "tracing_mark_write")) {
        if (!scan_label(&at, &label))
            return;
        if (slice_is(label, "tracing_mark_write")) {
            event->name = label;
            event->payload = at;
        }
    }
    if (scan_label(&at, &label) && skip_name(label.text) == slice_end(label) &&
        (strchr(at, '=') || add_spaced_pairs(NULL, at, false))) {
        event->name = label;
        event->payload = at;
        event->decode = payload_decode;
    }
}
