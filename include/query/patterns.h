/* Matches text against a filter's globs. */
#pragma once

#include "base/string_list.h"

enum text_shape {
    SHAPE_PLAIN,
    SHAPE_PATH,     /* its last component may match too */
    SHAPE_CGROUP,   /* so may any ancestor */
    SHAPE_FUNCTION, /* so may its name without the parameters */
};

/* Gathers evidence from one or more texts that stand for the same thing. */
struct match {
    const struct string_list *patterns; /* NULL or empty passes everything */
    bool wanted;
    bool refused;
};

/* `text` may be NULL, which matches nothing. */
void match_text(struct match *match, const char *text, enum text_shape shape);
/* No negated glob matched, and a plain one did if there is any. */
bool match_passes(const struct match *match);
bool patterns_pass(const struct string_list *patterns, const char *text, enum text_shape shape);
