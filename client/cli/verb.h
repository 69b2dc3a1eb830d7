/*
 * A verb is one of faultctl's commands. Each is one file in verbs/ that describes itself with VERB(). The
 * linker collects them, and the help follows from the descriptions.
 */
#pragma once

#include "cli/call.h"

/* A list of these ends with {0}. */
struct option_spec {
    const char *name;
    char letter;
    const char *value; /* its placeholder in the help; NULL for a flag */
    const char *help;
};

enum option_group {
    OPTIONS_SOCKET = 1,
    OPTIONS_FILTERS = 2,
    OPTIONS_GROUPING = 4,    /* --by, --per, --interval */
    OPTIONS_SORT = 8,        /* --sort */
    OPTIONS_OUTPUT = 16,     /* --format, -o */
    OPTIONS_LIMIT = 32,      /* -n */
    OPTIONS_RECORDINGS = 64, /* --binary, --maps, --sysroot, ... */
    OPTIONS_WEIGHT = 128,    /* --weight */
    /* What every reading verb takes. */
    OPTIONS_READING = OPTIONS_SOCKET | OPTIONS_FILTERS | OPTIONS_OUTPUT | OPTIONS_LIMIT | OPTIONS_RECORDINGS,
};

struct verb {
    const char *name;
    int position;                      /* in the list of verbs */
    const char *operands;              /* "[FILE...]"; NULL if it takes none */
    const char *summary;               /* one line, at most 64 columns */
    const char *description;           /* lines of at most 80 columns; may be NULL */
    const char *examples;              /* the same, each line indented by two */
    unsigned groups;                   /* enum option_group */
    const struct option_spec *options; /* its own; they hide shared ones of the same name */
    /* Every verb has the formats of rows. These add others; see formats/format.h. */
    bool writes_profiles, writes_flames;
    const struct output_format *own_format; /* one that the verb writes itself */
    const enum query_key *default_by;
    bool takes_command;  /* options end at the first operand */
    bool verbatim_table; /* its columns are not ours: a table keeps their names, order and values */
    /* Returns 0, or a negative errno with call->error set. */
    int (*run)(struct call *call);
};

#define VERB(...) \
    static const struct verb this_verb = {__VA_ARGS__}; \
    static const struct verb *const this_verb_entry __attribute__((used, section("verbs"))) = &this_verb

/* The verb after `previous` by position; the first for NULL, and NULL after the last. */
const struct verb *verb_next(const struct verb *previous);
const struct verb *verb_find(const char *name);
