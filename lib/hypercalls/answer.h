/* What this folder's answers have in common. */
#pragma once

#include "base/table.h"
#include "query/filter.h"

/* The members of `row`, which is taken over, as an answer's "columns". */
json_t *answer_columns(json_t *row);
/* The table's ids, by the uint64_t at `offset` in each row, the largest first. The caller frees them. */
uint32_t *answer_ranking(const struct table *table, size_t offset);

static inline size_t answer_length(const struct query *query, size_t count)
{
    return MIN(count, query_limit(query) ?: SIZE_MAX);
}

static inline json_t *json_vcpu(uint32_t vcpu_plus_one)
{
    return vcpu_plus_one ? json_integer(vcpu_plus_one - 1) : json_null();
}
