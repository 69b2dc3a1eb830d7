/* The lists that top can show, and where Enter leads from each. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"
#include "query/query.h"

struct level {
    const char *name;
    const char *by;       /* its keys; a view has them only if it leads further in */
    const char *identity; /* the fields that tell its rows apart */
    const char *columns;
    const char *label;   /* the field that names a chosen row in the title */
    const char *details; /* the fields shown below the list */
    const char *empty;   /* what a view without rows says */
    int (*view)(struct profile *profile, const struct query *query, json_t **out);
    const struct level *inner;
    bool is_scope;   /* a choice here holds in every tab */
    bool has_stacks; /* its rows are large */
};

struct tab {
    const char *title;
    const struct level *level;
};

#define TAB_COUNT 6

extern const struct level level_units, level_processes, level_sites;
extern const struct tab tabs[TAB_COUNT];

/* The tab and level of that name, for --view; NULL if there is none. */
const struct level *level_find(const char *name, size_t *tab);
/* Replaces `out` with text that is equal for the same row in two answers. */
void level_identity(const struct level *level, json_t *row, struct buffer *out);
/* Narrows the query towards a chosen row. It may still let other rows through. */
void level_narrow(const struct level *level, json_t *row, struct query *query);
/* Steps through a list with commas; false after the last name. */
bool next_name(const char **list, char name[32]);
