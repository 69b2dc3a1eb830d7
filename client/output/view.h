/*
 * A view is an answer that is computed from a whole profile, such as maps or slow. show_view() loads the
 * profile and writes the answer. It returns 0, or a negative errno with the call's error set.
 */
#pragma once

#include "cli/call.h"
#include "model/profile.h"

struct view {
    int (*answer)(struct profile *profile, const struct query *query, struct answer **out);
    unsigned detail;                    /* enum load_detail */
    const char *missing;                /* the error for -ENODATA */
    const enum field_id *table_columns; /* a table's choice of the columns */
    enum field_id stack_column;         /* joins them with --stacks */
};

int show_view(struct call *call, const struct view *view);
