/* Cursors over NUL-terminated text. Each scan_ function moves the cursor only if it succeeds. */
#pragma once

#include "base/clock.h"
#include "recordings/slice.h"

static inline bool is_blank(char c)
{
    static const bool table[256] = {[' '] = true, ['\t'] = true};

    return table[(unsigned char)c];
}

static inline bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Above 15 for any other character. A table, because digits and letters alternate too freely to predict. */
static inline uint64_t hex_digit(char c)
{
    static const uint8_t plus_one[256] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['A'] = 11, 12, 13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
    };

    return plus_one[(unsigned char)c] - UINT64_C(1);
}

static inline const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

static inline const char *skip_word(const char *at)
{
    while (*at && !is_blank(*at))
        at++;
    return at;
}

static inline const char *skip_name(const char *at)
{
    while (is_name_char(*at))
        at++;
    return at;
}

static inline const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

static inline struct slice slice_trim(struct slice slice)
{
    while (slice.size && is_blank(slice.text[0]))
        slice = (struct slice){slice.text + 1, slice.size - 1};
    while (slice.size && is_blank(slice.text[slice.size - 1]))
        slice.size--;
    return slice;
}

static inline bool scan_char(const char **at, char c)
{
    if (**at != c)
        return false;
    ++*at;
    return true;
}

static inline bool scan_text(const char **at, const char *text)
{
    size_t size = strlen(text);

#pragma GCC unroll 16
    for (size_t i = 0; i < size; i++)
        if ((*at)[i] != text[i])
            return false;
    *at += size;
    return true;
}

static inline bool scan_decimal(const char **at, uint64_t *out)
{
    const char *p = *at;
    uint64_t value = 0;

    for (; is_digit(*p); p++)
        value = value * 10 + (uint64_t)(*p - '0');
    if (p == *at || p - *at > 20 || (p - *at == 20 && memcmp(*at, "18446744073709551615", 20) > 0))
        return false;
    *at = p;
    *out = value;
    return true;
}

/* A thread, process or CPU number. */
static inline bool scan_id(const char **at, int32_t *out)
{
    const char *p = *at;
    uint64_t value = 0;

    if (!scan_decimal(&p, &value) || value > INT32_MAX)
        return false;
    *at = p;
    *out = (int32_t)value;
    return true;
}

static inline bool has_hex_prefix(const char *at)
{
    return at[0] == '0' && (at[1] | 0x20) == 'x';
}

/* With or without "0x". */
static inline bool scan_hex(const char **at, uint64_t *out)
{
    const char *digits = *at + (has_hex_prefix(*at) ? 2 : 0), *p = digits;
    uint64_t value = 0;

    for (uint64_t digit; (digit = hex_digit(*p)) < 16; p++)
        value = value << 4 | digit;
    if (p == digits || p - digits > 16)
        return false;
    *at = p;
    *out = value;
    return true;
}

/* Hex after "0x", else decimal. */
static inline bool scan_number(const char **at, uint64_t *out)
{
    return has_hex_prefix(*at) ? scan_hex(at, out) : scan_decimal(at, out);
}

/* Seconds if there is a decimal point or comma, else nanoseconds. */
static inline bool scan_time(const char **at, int64_t *out_ns)
{
    const char *p = *at;
    uint64_t time = 0;

    if (!scan_decimal(&p, &time) || time > INT64_MAX)
        return false;
    if ((*p == '.' || *p == ',') && is_digit(p[1])) {
        uint64_t fraction = 0;
        unsigned digits = 0;

        if (time >= INT64_MAX / SECOND)
            return false;
        for (p++; is_digit(*p) && digits < 9; p++, digits++)
            fraction = fraction * 10 + (uint64_t)(*p - '0');
        for (; digits < 9; digits++)
            fraction *= 10;
        p = skip_digits(p);
        time = time * SECOND + fraction;
    }
    *at = p;
    *out_ns = (int64_t)time;
    return true;
}
