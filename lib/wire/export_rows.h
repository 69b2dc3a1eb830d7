/* The rows in Export's replies, as JSON text. Through Jansson, a million of them take ten seconds. */
#pragma once

#include "base/buffer.h"
#include "model/loader.h"

/* Appends the whole reply that holds `count` rows from id `first` on. */
void export_append_rows(struct buffer *out, const struct profile *profile, enum table_id table,
                        uint32_t first, uint32_t count);
/*
 * Loads a reply that starts just as export_append_rows() writes one, and returns 1. Returns 0, and does
 * nothing, for any other: that of a daemon with other tables or columns, an error, or the last reply.
 */
int export_load_rows(struct loader *loader, const char *message);
