/*
 * A level is one function that an instruction belongs to: the real one, or one that was inlined into it.
 * Names are as the file spells them.
 */
#pragma once

#include "symbols/code_name.h"

struct level {
    const char *function; /* NULL if unknown */
    const char *file;     /* NULL if unknown */
    unsigned line;
};

/* Innermost first. */
struct levels {
    unsigned count;
    struct level at[CODE_NAME_MAX_LEVELS];
};

/* Adds the next level outwards. When full it replaces the last, so the real function is always kept. */
static inline void levels_add(struct levels *levels, struct level level)
{
    if (levels->count < CODE_NAME_MAX_LEVELS)
        levels->count++;
    levels->at[levels->count - 1] = level;
}
