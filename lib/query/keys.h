/*
 * A key is something that faults can be grouped by. This gives each fault's value under a key, and the fields
 * that show it. answer/field_list.h describes the keys. Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "answer/row.h"
#include "model/profile.h"
#include "query/query.h"

struct keys;

int keys_new(struct profile *profile, const struct query *query, struct keys **out);
void keys_free(struct keys *keys);
DEFINE_AUTO(struct keys *, keys_free)

/* Equal for faults that belong in one row; 0 where it is not known. */
uint64_t keys_value(struct keys *keys, enum query_key key, const struct fault_row *fault);
void keys_set_fields(struct keys *keys, enum query_key key, const struct fault_row *fault, struct row *row);
/* The start of the query's interval that holds `ns`. */
int64_t keys_interval_start(const struct keys *keys, int64_t ns);

/* A fault's values under all of the query's keys, in as few bytes as hold them. */
struct packed_keys {
    uint32_t words[2 * KEY_COUNT + 2];
};

/* A multiple of 8. */
size_t keys_packed_size(const struct keys *keys);
/* Returns whether the fault lacks a value because it was folded, which also sets it apart. */
bool keys_pack(struct keys *keys, const struct fault_row *fault, struct packed_keys *out);
uint64_t keys_first_value(const struct keys *keys, const void *packed);
