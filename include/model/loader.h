/*
 * A loader rebuilds a profile from untrusted rows, as a snapshot, a segment or the socket gives them, and
 * checks every reference. The functions that can fail return 0 or a negative errno.
 */
#pragma once

#include "model/profile.h"

/* One column's value, in the schema's order. */
struct stored_value {
    int64_t number;
    const char *text; /* NULL for none */
    size_t text_size;
};

struct loader;

int loader_new(struct profile *profile, struct loader **out);
void loader_free(struct loader *loader);
DEFINE_AUTO(struct loader *, loader_free)

/* Adds the table's next row, which later rows know by its position, from 1. -EBADMSG if it is invalid. */
int loader_add(struct loader *loader, enum table_id table, const struct stored_value *values);

/* The inverse: fills in a row's columns and returns their number. */
size_t profile_stored_values(const struct profile *profile, enum table_id table, uint32_t id,
                             struct stored_value *values);
