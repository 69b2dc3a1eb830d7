/* Finds the verbs that the linker collected. */
#include "cli/verb.h"

extern const struct verb *const __start_verbs[], *const __stop_verbs[];

static bool comes_before(const struct verb *a, const struct verb *b)
{
    return a->position != b->position ? a->position < b->position : strcmp(a->name, b->name) < 0;
}

const struct verb *verb_next(const struct verb *previous)
{
    const struct verb *next = NULL;

    for (const struct verb *const *entry = __start_verbs; entry < __stop_verbs; entry++) {
        const struct verb *verb = *entry;

        if (verb && (!previous || comes_before(previous, verb)) && (!next || comes_before(verb, next)))
            next = verb;
    }
    return next;
}

const struct verb *verb_find(const char *name)
{
    const struct verb *verb = verb_next(NULL);

    while (verb && !streq(verb->name, name))
        verb = verb_next(verb);
    return verb;
}
