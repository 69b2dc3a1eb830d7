/* A slice is a piece of a longer text, such as one word of a line. It owns nothing. */
#pragma once

#include "base/macros.h"

/* Text that need not end in a NUL. A NULL `text` is "not known". */
struct slice {
    const char *text;
    size_t size;
};

static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text ? strlen(text) : 0};
}

static inline const char *slice_end(struct slice slice)
{
    return slice.text + slice.size;
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.text, b.text, a.size) == 0);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of(text));
}

static inline bool is_name_char(char c)
{
    static const bool table[256] = {
        ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['_'] = true, ['a' ... 'z'] = true};

    return table[(unsigned char)c];
}
