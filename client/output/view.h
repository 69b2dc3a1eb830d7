/* A verb that loads a profile and shows one view of it. */
#pragma once

#include "cli/call.h"
#include "model/profile.h"

struct view {
    int (*to_json)(struct profile *profile, const struct query *query, json_t **out);
    unsigned detail;           /* enum load_detail */
    const char *missing;       /* the error for -ENODATA */
    const char *table_columns; /* a table's choice of the columns */
    const char *stack_column;  /* joins them with --stacks; may be NULL */
};

int show_view(struct call *call, const struct view *view);
