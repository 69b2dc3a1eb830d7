/* Reads, compares and copies an option's value by its type. */
#include "options/table.h"

#include "base/parse.h"
#include "base/text.h"
#include "model/words.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <syslog.h>

static const char *const log_levels[] = {"emerg",   "alert",  "crit", "err",
                                         "warning", "notice", "info", "debug"};

static void *field_of(const struct option_entry *entry, const struct options *options)
{
    return (char *)options + entry->offset;
}

static int parse_flag(const char *text, bool *out)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return 0;
        }
    return -EINVAL;
}

static int parse_percent(const char *text, double *out)
{
    char *end = NULL;
    double percent = strtod(text, &end);

    if (end == text || (*end && !streq(end + (*end == ' '), "%")) || !(percent >= 0 && percent <= 100))
        return -EINVAL;
    *out = percent;
    return 0;
}

/* Takes what journalctl --priority does, and syslog.conf's "error" and "warn". */
static int parse_log_level(const char *text, int *out)
{
    const char *name = strcasecmp(text, "error") == 0  ? "err"
                       : strcasecmp(text, "warn") == 0 ? "warning"
                                                       : text;

    for (int level = LOG_EMERG; level <= LOG_DEBUG; level++)
        if (strcasecmp(name, log_levels[level]) == 0 || (name[0] == '0' + level && !name[1])) {
            *out = level;
            return 0;
        }
    return -EINVAL;
}

static int set_integer(const struct option_entry *entry, const char *text, void *field)
{
    uint64_t number = 0;
    int r =
        entry->type == OPTION_SIZE ? parse_size(text, &number) : parse_unsigned(text, UINT32_MAX, &number);

    if (r < 0 || number < entry->least || number > entry->most)
        return -EINVAL;
    if (entry->type == OPTION_NUMBER)
        *(uint32_t *)field = number;
    else
        *(uint64_t *)field = number;
    return 0;
}

int option_set(const struct option_entry *entry, const char *text, struct options *options)
{
    void *field = field_of(entry, options);

    switch (entry->type) {
    case OPTION_FLAG:
        return parse_flag(text, field);
    case OPTION_TEXT:
        if (strlen(text) < entry->least)
            return -EINVAL;
        *(const char **)field = *text ? text : NULL;
        return 0;
    case OPTION_PERCENT:
        return parse_percent(text, field);
    case OPTION_CAPTURE:
        if (word_value(capture_word, text) < 0)
            return -EINVAL;
        options->capture = word_value(capture_word, text);
        options->capture_was_chosen = true;
        return 0;
    case OPTION_LOG_LEVEL:
        return parse_log_level(text, field);
    case OPTION_TASK:
        options->task = MAX(options->task, (enum task)entry->least);
        return 0;
    default:
        return set_integer(entry, text, field);
    }
}

static void format_size(uint64_t size, struct buffer *out)
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    size_t unit = 0;

    for (; size && size % 1024 == 0 && unit + 1 < ARRAY_SIZE(units); unit++)
        size /= 1024;
    buffer_printf(out, "%" PRIu64 "%s", size, units[unit]);
}

static void format_text(const char *text, struct buffer *out)
{
    bool is_bare = !strchr(" \"'#;", *text) && !ends_with(text, " ") && !strstr(text, " #") &&
                   !strstr(text, " ;") && !strstr(text, NO_BREAK_SPACE);
    const char *quote = is_bare || !*text ? "" : strchr(text, '"') ? "'" : "\"";
    AUTO_BUFFER struct buffer shown = {0};

    text_append_printable(&shown, text);
    buffer_printf(out, "%s", quote);
    for (size_t i = 0; i < shown.size; i++)
        buffer_printf(out, "%c%s", shown.data[i], shown.data[i] == *quote ? quote : "");
    buffer_printf(out, "%s", quote);
}

void option_format(const struct option_entry *entry, const struct options *options, struct buffer *out)
{
    const void *field = field_of(entry, options);

    if (entry->type == OPTION_FLAG)
        buffer_printf(out, "%s", *(const bool *)field ? "yes" : "no");
    else if (entry->type == OPTION_TEXT)
        format_text(*(const char *const *)field ?: "", out);
    else if (entry->type == OPTION_NUMBER)
        buffer_printf(out, "%" PRIu32, *(const uint32_t *)field);
    else if (entry->type == OPTION_SIZE)
        format_size(*(const uint64_t *)field, out);
    else if (entry->type == OPTION_PERCENT)
        buffer_printf(out, "%.15g", *(const double *)field);
    else if (entry->type == OPTION_CAPTURE)
        buffer_printf(out, "%s", capture_word(options->capture));
    else if (entry->type == OPTION_LOG_LEVEL)
        buffer_printf(out, "%s", log_levels[*(const int *)field]);
}

const char *option_expected(const struct option_entry *entry)
{
    return entry->type == OPTION_FLAG ? "yes or no" : entry->expected;
}

bool option_is_equal(const struct option_entry *entry, const struct options *a, const struct options *b)
{
    if (entry->type != OPTION_TEXT)
        return memcmp(field_of(entry, a), field_of(entry, b), entry->size) == 0;
    return streq(*(const char **)field_of(entry, a) ?: "", *(const char **)field_of(entry, b) ?: "");
}

void option_copy(const struct option_entry *entry, const struct options *from, struct options *to)
{
    ASSERT(entry->type != OPTION_TEXT); /* It would point into the other file's text. */
    memcpy(field_of(entry, to), field_of(entry, from), entry->size);
}
