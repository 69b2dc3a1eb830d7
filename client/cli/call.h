/*
 * A call is one command line, parsed. Functions that return int give 0, or a negative number with the call's
 * error set.
 */
#pragma once

#include "formats/format.h"

#define PROGRAM "faultctl"
#define EXIT_MISUSE 2
#define TABLE_DEFAULT_LIMIT 25
#define MAX_OPTIONS 64

struct verb;

struct given_option {
    const char *name; /* the long one */
    struct string_list values;
};

struct call {
    const struct verb *verb;
    /* The filters, --by, --per, --sort and --limit; in a table the limit defaults to TABLE_DEFAULT_LIMIT. */
    struct query *query;
    const struct output_format *format;
    const char *output; /* -o, or NULL */
    char **operands;    /* ends with NULL */
    size_t operand_count;
    struct given_option options[MAX_OPTIONS];
    size_t option_count;
    struct error error; /* main prints it if the verb fails */
    int exit_status;    /* if 0, main exits with 0 or 1 as the verb returned */
};

/* `argv[0]` is the verb's name. */
int call_parse(struct call *call, const struct verb *verb, int argc, char **argv);
void call_release(struct call *call);

/* Whether the user gave the option, by its long name. */
bool call_has(const struct call *call, const char *name);
/* Its last value, or NULL. */
const char *call_option(const struct call *call, const char *name);
/* The values of a repeated option; NULL after the last. */
const char *call_option_at(const struct call *call, const char *name, size_t index);
/* All of its values, or NULL if it was not given. */
const struct string_list *call_values(const struct call *call, const char *name);
/* From now on, the option counts as not given. */
void call_forget(struct call *call, const char *name);
/* These two leave `out` alone if the option was not given, and refuse 0. */
int call_duration(struct call *call, const char *name, int64_t *out_ns);
int call_number(struct call *call, const char *name, uint64_t most, uint64_t *out);

/* For a verb whose `rows` are kept by process, mapping and time: refuses filters on kind, cause or code. */
int call_refuse_fault_filters(struct call *call, const char *rows);

/* Fails as a wrong call, with exit status 2. */
#define call_misuse(call, ...) ((call)->exit_status = EXIT_MISUSE, error_set(&(call)->error, -1, __VA_ARGS__))

/* Prints one terminal-safe line to standard error. */
void print_warning(const char *format, ...) PRINTF_LIKE(1);
