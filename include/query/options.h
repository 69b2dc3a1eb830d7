/* A query's options as text: their names and help, and the way from text to a query and back. */
#pragma once

#include "query/query.h"

struct query_option_descriptor {
    const char *name;
    char letter;                    /* its short form on a command line, or 0 */
    const char *placeholder;        /* for its value in the help; NULL for a flag */
    const char *help;               /* the help goes on with `words`, if it ends in a blank or is empty */
    const char *(*words)(unsigned); /* the values that it takes, counted from 1; may be NULL */
    const char *expected;           /* what an error asks for, where there are no words */
    bool is_list;                   /* commas separate its values */
    /* Returns 0, -EINVAL for a bad value, -E2BIG for too many, or -ENOMEM. */
    int (*parse)(struct query *query, enum query_option option, const char *value);
};

const struct query_option_descriptor *query_option_describe(enum query_option option);

static inline const char *query_option_name(enum query_option option)
{
    return query_option_describe(option)->name;
}

/* "count", "time" or "major". */
const char *query_sort_name(enum query_sort sort);
/* The order of that name, or -EINVAL. */
int query_sort_find(const char *name);

/* As query_set(), but "by" adds to the keys. */
int query_add(struct query *query, const char *name, const char *value, struct error *error);
/* Adds the values that give the option again through query_add(). Ages such as "10m" are absolute in them. */
int query_option_values(const struct query *query, enum query_option option, struct string_list *out);
