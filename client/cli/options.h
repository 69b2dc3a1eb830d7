/* The options that a verb takes: its own, then those of its shared groups. */
#pragma once

#include "cli/verb.h"

#define FORMAT_NAMES_SIZE 256

struct verb_option {
    struct option_spec spec;
    const char *(*words)(unsigned); /* the values with which its help goes on; may be NULL */
    const char *heading;
    bool sets_query;
};

size_t verb_options(const struct verb *verb, struct verb_option out[MAX_OPTIONS]);
/* "table, json, ..." */
void verb_format_names(const struct verb *verb, char *text, size_t size);
bool verb_has_format(const struct verb *verb, const struct output_format *format);
