#include "ranking.h"

struct ranking {
    const struct table *table;
    size_t offset;
};

static uint64_t weight_of(const struct ranking *ranking, uint32_t id)
{
    return *(const uint64_t *)((const char *)table_row(ranking->table, id) + ranking->offset);
}

static int compare_weights(const void *left, const void *right, void *ranking)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t a_weight = weight_of(ranking, a), b_weight = weight_of(ranking, b);

    if (a_weight != b_weight)
        return a_weight > b_weight ? -1 : 1;
    return (a > b) - (a < b);
}

uint32_t *rank_by_weight(const struct table *table, size_t offset)
{
    uint32_t *ids = calloc(table_count(table) + 1, sizeof(*ids));

    if (!ids)
        return NULL;
    TABLE_FOREACH (table, id)
        ids[id - 1] = id;
    qsort_r(ids, table_count(table), sizeof(*ids), compare_weights, &(struct ranking){table, offset});
    return ids;
}
