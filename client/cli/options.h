/* The options that a verb takes: its own, then those of its shared groups. */
#pragma once

#include "cli/verb.h"

#define MAX_OPTIONS 64

struct verb_option {
    const struct option_spec *spec;
    const char *heading;
    bool sets_query;
};

size_t verb_options(const struct verb *verb, struct verb_option out[MAX_OPTIONS]);
/* "table, json, ..." */
void verb_format_names(const struct verb *verb, char *text, size_t size);
bool verb_has_format(const struct verb *verb, enum format format);
