/* A level is one of the lists that top can show. Enter leads from a row of it to its inner level. */
#pragma once

#include "top/source.h"

struct level {
    const char *name;
    const enum query_key *by;      /* a view has keys only if it leads further in */
    const enum field_id *identity; /* the fields that tell its rows apart */
    const enum field_id *columns;
    enum field_id label;          /* names a chosen row in the title */
    const enum field_id *details; /* shown below the list */
    const char *empty;            /* what a view without rows says */
    view_function *view;          /* NULL for a report */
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
/* A hash that is equal for rows of the same thing, such as one process, in any answers. */
uint64_t level_subject(const struct level *level, const struct row *row);
/* The same, but a thing's folded row differs from its ordinary one. */
uint64_t level_identity(const struct level *level, const struct row *row);
/* Narrows the query towards a chosen row. It may still let other rows through. */
void level_narrow(const struct level *level, const struct row *row, struct query *query);
