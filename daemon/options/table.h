/* The one list of options. --help and the configuration file come from it, and the manual page and the
 * completions come from --help. */
#pragma once

#include "options.h"

#define NO_BREAK_SPACE "\xc2\xa0" /* what a line copied from a web page may hold */

enum option_type {
    OPTION_FLAG,      /* bool; yes or no in the file */
    OPTION_TEXT,      /* const char *; empty is NULL, unless `least` is 1 */
    OPTION_NUMBER,    /* uint32_t */
    OPTION_SIZE,      /* uint64_t */
    OPTION_PERCENT,   /* double */
    OPTION_CAPTURE,   /* enum capture_level */
    OPTION_LOG_LEVEL, /* int, a syslog priority */
    OPTION_TASK,      /* sets the task to `least` */
};

enum option_place {
    COMMAND_LINE_ONLY,
    NEEDS_RESTART, /* also in the file */
    RELOADS,       /* also in the file; a reload copies the field, which must not be a text */
};

struct option_entry {
    const char *name;
    char letter;
    enum option_type type;
    size_t offset, size; /* of its field in struct options */
    enum option_place place;
    const char *value;    /* its placeholder in the help; NULL if it takes none */
    uint64_t least, most; /* of a number or size */
    const char *expected; /* "give ..." after a wrong value */
    const char *help;
    const char *example; /* its value in --print-config: the default, where one can be written */
};

/* Ends with {0}. */
extern const struct option_entry option_table[];

struct options options_defaults(void);
/* Checks what no single option can, and settles derived values. */
int options_finish(struct options *options, struct error *error);

/* `text` must last. Returns -EINVAL if the option does not take it. */
int option_set(const struct option_entry *entry, const char *text, struct options *options);
/* Appends its value in a form that option_set() reads back. */
void option_format(const struct option_entry *entry, const struct options *options, struct buffer *out);
const char *option_expected(const struct option_entry *entry);
bool option_is_equal(const struct option_entry *entry, const struct options *a, const struct options *b);
void option_copy(const struct option_entry *entry, const struct options *from, struct options *to);
