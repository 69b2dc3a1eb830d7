/*
 * The project's hash map: fixed-size rows whose first bytes are the key, numbered from 1 in insertion order.
 * Row 0 exists and is all zeros, so a reference of 0 can be followed. Keys are compared as bytes and must
 * have no padding. Adding a row may move the others.
 */
#pragma once

#include "base/macros.h"

struct table;

int table_new(size_t row_size, size_t key_size, uint32_t max_rows, struct table **out);
void table_free(struct table *table);
DEFINE_AUTO(struct table *, table_free)

/* Finds the row, or adds it zeroed after the key. Returns 1 if added, 0 if found, -ENOSPC at the cap. */
int table_intern(struct table *table, const void *key, uint32_t *id);
/* The same, returning the row, or NULL where it could not be added. */
void *table_upsert(struct table *table, const void *key);
/* For callers that know their keys ahead: starts to fetch what a lookup will need, and gives the key's hash.
 */
uint32_t table_prefetch(const struct table *table, const void *key);
int table_intern_hashed(struct table *table, const void *key, uint32_t hash, uint32_t *id);
/* Makes room for up to `rows` rows, to be filled in bulk. What stays unused costs only address space. */
int table_reserve(struct table *table, size_t rows);
/* Sizes the index at once for `rows` rows. Unlike room for rows, all of it costs memory. */
int table_reserve_index(struct table *table, size_t rows);
/* Adds a row without looking for its key, and puts off indexing it. Its key should be new. */
int table_append(struct table *table, const void *row, uint32_t *id);
/* The row's id, or 0. */
uint32_t table_find(const struct table *table, const void *key);
/* The row, or NULL. */
void *table_lookup(const struct table *table, const void *key);
void *table_row(const struct table *table, uint32_t id);
/* The last row takes the removed one's id. Not for a table that was appended to. */
void table_remove(struct table *table, uint32_t id);
/* Keeps the room that it has. */
void table_clear(struct table *table);
uint32_t table_count(const struct table *table);
size_t table_bytes(const struct table *table);

#define TABLE_FOREACH(table, id) for (uint32_t id = 1; (id) <= table_count(table); (id)++)
