#include "base/parse.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

static int take_digits(const char **text, uint64_t *out)
{
    char *end = NULL;

    if (!isdigit((unsigned char)**text))
        return -EINVAL;
    errno = 0;
    *out = strtoull(*text, &end, 10);
    *text = end;
    return errno ? -ERANGE : 0;
}

/* The billionths in an optional ".123". */
static int64_t take_fraction(const char **text)
{
    int64_t fraction = 0;

    if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
        return 0;
    ++*text;
    for (int64_t weight = SECOND / 10; isdigit((unsigned char)**text); ++*text, weight /= 10)
        fraction += (**text - '0') * weight;
    return fraction;
}

/* Reads a decimal number and multiplies it by the unit that `unit_of` finds in the rest. */
static int parse_scaled(const char *text, int64_t (*unit_of)(const char *), int64_t *out)
{
    uint64_t whole = 0;
    int r = text[0] == '.' && text[1] ? 0 : take_digits(&text, &whole);

    if (r < 0)
        return r;
    int64_t fraction = take_fraction(&text);
    int64_t unit = unit_of(text);
    if (unit == 0)
        return -EINVAL;

    __int128 value = (__int128)whole * unit + (__int128)fraction * unit / SECOND;
    if (value > INT64_MAX)
        return -ERANGE;
    *out = (int64_t)value;
    return 0;
}

int parse_unsigned(const char *text, uint64_t most, uint64_t *out)
{
    uint64_t value = 0;
    int r = take_digits(&text, &value);

    if (r < 0 || *text)
        return r ?: -EINVAL;
    if (value > most)
        return -ERANGE;
    *out = value;
    return 0;
}

static int64_t size_unit(const char *text)
{
    static const char prefixes[] = "KMGT";

    text += text[0] == ' ' && text[1];
    if (!*text || streq(text, "B"))
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*text));
    if (!prefix || (text[1] && strcasecmp(text + 1, "B") != 0 && strcasecmp(text + 1, "iB") != 0))
        return 0;
    return INT64_C(1024) << 10 * (prefix - prefixes);
}

int parse_size(const char *text, uint64_t *out)
{
    int64_t size = 0;
    int r = parse_scaled(text, size_unit, &size);

    if (r == 0)
        *out = size;
    return r;
}

static int64_t duration_unit(const char *text)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"", SECOND},          {"ns", 1},
        {"us", MICROSECOND},   {"ms", MILLISECOND},
        {"s", SECOND},         {"m", 60 * SECOND},
        {"min", 60 * SECOND},  {"h", 3600 * SECOND},
        {"d", 86400 * SECOND}, {"w", 604800 * SECOND},
    };

    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (streq(text, units[i].name))
            return units[i].ns;
    return 0;
}

int parse_duration(const char *text, int64_t *out_ns)
{
    return parse_scaled(text, duration_unit, out_ns);
}

static const char *take_date_and_time(const char *text, struct tm *time, int64_t *fraction)
{
    text = strptime(text, "%Y-%m-%d", time);
    if (!text || (*text != 'T' && *text != ' '))
        return text;
    text = strptime(text + 1, "%H:%M", time);
    if (!text || *text != ':')
        return text;
    text = strptime(text + 1, "%S", time);
    if (text)
        *fraction = take_fraction(&text);
    return text;
}

int parse_iso_time(const char *text, int64_t *out_ns)
{
    struct tm time = {.tm_isdst = -1}, zone = {0};
    int64_t fraction = 0;
    const char *rest = take_date_and_time(text, &time, &fraction);
    const char *end = rest && *rest ? strptime(rest, "%z", &zone) : rest;

    if (!end || *end)
        return -EINVAL;
    int day = time.tm_mday;
    int64_t seconds = *rest ? timegm(&time) - zone.tm_gmtoff : mktime(&time);
    if (time.tm_mday != day) /* 31 April was carried into May. */
        return -EINVAL;
    if (seconds < 0 || seconds >= INT64_MAX / SECOND)
        return -ERANGE;
    *out_ns = seconds * SECOND + fraction;
    return 0;
}

int parse_time_of_day(const char *text, int64_t now_ns, int64_t *out_ns)
{
    struct tm clock = {0}, today;
    const char *end = strptime(text, "%H:%M", &clock);

    if (end && *end)
        end = strptime(end, ":%S", &clock);
    if (!end || *end || !localtime_r(&(time_t){now_ns / SECOND}, &today))
        return -EINVAL;
    for (int days_back = 0; days_back < 2; days_back++) {
        struct tm moment = {.tm_sec = clock.tm_sec,
                            .tm_min = clock.tm_min,
                            .tm_hour = clock.tm_hour,
                            .tm_mday = today.tm_mday - days_back,
                            .tm_mon = today.tm_mon,
                            .tm_year = today.tm_year,
                            .tm_isdst = -1};
        int64_t seconds = mktime(&moment);

        if (seconds >= 0 && seconds <= now_ns / SECOND) {
            *out_ns = seconds * SECOND;
            return 0;
        }
    }
    return -ERANGE;
}
