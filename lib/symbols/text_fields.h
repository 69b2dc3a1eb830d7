/* Takes fields off the front of a line that need not end in a NUL. */
#pragma once

#include "base/macros.h"

#include <ctype.h>

struct line {
    const char *at;
    const char *end;
};

/* Takes the next line of `text`, without the space around it. */
static inline struct line take_line(struct line *text)
{
    struct line line = {text->at, text->at};

    while (line.end < text->end && line.end[0] != '\n' && line.end[0] != '\r')
        line.end++;
    text->at = line.end + (line.end < text->end);
    while (line.at < line.end && isspace((unsigned char)line.at[0]))
        line.at++;
    while (line.at < line.end && isspace((unsigned char)line.end[-1]))
        line.end--;
    return line;
}

static inline size_t line_length(struct line line)
{
    return (size_t)(line.end - line.at);
}

static inline bool take_blanks(struct line *line)
{
    const char *start = line->at;

    while (line->at < line->end && isblank((unsigned char)line->at[0]))
        line->at++;
    return line->at > start;
}

/* Takes a hex number, with or without "0x", and the blanks that must follow it. */
static inline bool take_hex(struct line *line, uint64_t *out)
{
    struct line rest = *line;
    uint64_t value = 0;

    if (line_length(rest) > 2 && rest.at[0] == '0' && tolower((unsigned char)rest.at[1]) == 'x')
        rest.at += 2;
    const char *digits = rest.at;

    for (; rest.at < rest.end && isxdigit((unsigned char)rest.at[0]); rest.at++) {
        int digit = tolower((unsigned char)rest.at[0]);

        if (value >> 60)
            return false;
        value = value << 4 | (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (rest.at == digits || !take_blanks(&rest))
        return false;
    *line = rest;
    *out = value;
    return true;
}
