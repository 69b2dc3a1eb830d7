/* Puts the rows of this folder's answers in order. */
#pragma once

#include "base/table.h"

/* The table's ids, by the uint64_t at `offset` in each row, the largest first, or NULL. The caller frees
 * them. */
uint32_t *rank_by_weight(const struct table *table, size_t offset);
