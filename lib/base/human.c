#include "base/human.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

struct word human_count(uint64_t count)
{
    struct word word = {0};
    char digits[24], *next = word.text;
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return word;
}

static struct word three_digits(double value, double step, const char *const units[4])
{
    struct word word;
    int unit = 0, decimals = 0;

    for (; unit < 3 && fabs(value) >= 999.5; unit++)
        value /= step;
    if (unit && fabs(value) < 99.95)
        decimals = fabs(value) < 9.995 ? 2 : 1;
    snprintf(word.text, sizeof(word.text), "%.*f%s", decimals, value, units[unit]);
    return word;
}

struct word human_rate(double rate)
{
    struct word word;

    if (rate <= 0 || rate >= 0.95)
        return three_digits(rate, 1000, (const char *const[]){"", "k", "M", "G"});
    snprintf(word.text, sizeof(word.text), "%.1f", MAX(rate, 0.1));
    return word;
}

struct word human_duration(double ns)
{
    return ns ? three_digits(ns, 1000, (const char *const[]){"ns", "us", "ms", "s"}) : (struct word){"0"};
}

struct word human_period(double ns)
{
    struct word word;

    if (ns < 2.0 * MINUTE)
        return human_duration(ns);
    if (ns < 2.0 * HOUR)
        snprintf(word.text, sizeof(word.text), "%.0f min", ns / MINUTE);
    else if (ns < 2.0 * DAY)
        snprintf(word.text, sizeof(word.text), "%.1f h", ns / HOUR);
    else
        snprintf(word.text, sizeof(word.text), "%.0f days", ns / DAY);
    return word;
}

struct word human_bytes(double bytes)
{
    return bytes ? three_digits(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"})
                 : (struct word){"0"};
}
