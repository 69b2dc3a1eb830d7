/* Remembers, for each row, its sums; or a hash, if it describes something and counts nothing. */
#include "live/changes.h"

#include "model/schema.h"

#include <xxhash.h>

#define MAX_SUMS 4

struct watched_table {
    bool is_watched;
    size_t word_count;
    size_t sum_count;
    const struct column *sums[MAX_SUMS];
};

struct look {
    struct changes *changes;
    const struct profile *profile;
    struct watched_table tables[TABLE_COUNT];
};

static struct look look_at(struct changes *changes, const struct profile *profile)
{
    struct look look = {.changes = changes, .profile = profile};

    for (int table = 0; table < TABLE_COUNT; table++) {
        struct watched_table *watched = &look.tables[table];

        COLUMNS_FOREACH (schema_of(table), column)
            if (column->merge == MERGE_SUM && watched->sum_count < MAX_SUMS)
                watched->sums[watched->sum_count++] = column;
        watched->word_count = MAX(watched->sum_count, 1);
        watched->is_watched = watched->sum_count || table == TABLE_PROCESSES || table == TABLE_OBJECTS ||
                              table == TABLE_PLACES || table == TABLE_MAPPINGS;
    }
    return look;
}

static void sum_up(const struct look *look, enum table_id table, uint32_t id, uint64_t *words)
{
    const struct watched_table *watched = &look->tables[table];
    const void *row = profile_row(look->profile, table, id);

    for (size_t i = 0; i < watched->sum_count; i++)
        words[i] = column_get(watched->sums[i], row);
    if (!watched->sum_count)
        words[0] = XXH3_64bits(row, schema_of(table)->row_size);
}

/* NULL for a new row. */
static const uint64_t *words_seen(const struct look *look, enum table_id table, uint32_t id)
{
    const struct buffer *seen = &look->changes->seen[table];
    size_t start = (id - 1) * look->tables[table].word_count;

    return start < seen->size / sizeof(uint64_t) ? (const uint64_t *)seen->data + start : NULL;
}

static bool description_changed(const struct look *look, enum table_id table, uint32_t id)
{
    const uint64_t *seen = words_seen(look, table, id);
    uint64_t words[MAX_SUMS] = {0};

    sum_up(look, table, id, words);
    return !seen || *seen != words[0];
}

/* These rows have no time bucket, and may have begun long ago. */
static struct span *open_span(enum table_id table, void *row)
{
    if (table == TABLE_PAGES)
        return &((struct page_row *)row)->span;
    return table == TABLE_RELEASES ? &((struct release_row *)row)->span : NULL;
}

static bool keep_gain(void *context, enum table_id table, uint32_t id, void *row)
{
    const struct look *look = context;
    const struct watched_table *watched = &look->tables[table];
    const uint64_t *seen = words_seen(look, table, id);
    struct span *span = open_span(table, row);
    bool grew = false;

    if (!watched->is_watched || !seen)
        return watched->is_watched;
    if (!watched->sum_count)
        return description_changed(look, table, id);
    for (size_t i = 0; i < watched->sum_count; i++) {
        uint64_t gain = column_get(watched->sums[i], row) - seen[i];

        column_set(watched->sums[i], row, gain);
        grew |= gain != 0;
    }
    if (span)
        span->first_ns = MAX(span->first_ns, MIN(span->last_ns, look->changes->looked_ns));
    return grew;
}

static void visit_described(void *context, root_visitor *visitor, void *state)
{
    static const enum table_id tables[] = {TABLE_PROCESSES, TABLE_OBJECTS, TABLE_PLACES};
    const struct look *look = context;

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        PROFILE_FOREACH (look->profile, tables[i], id)
            if (description_changed(look, tables[i], id))
                visitor(state, tables[i], &(uint32_t){id});
}

/* All memory is reserved first: to remember only a part would count the rest again. */
static int reserve(const struct look *look)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        struct buffer *seen = &look->changes->seen[table];
        size_t size = profile_count(look->profile, table) * look->tables[table].word_count * sizeof(uint64_t);
        int r =
            look->tables[table].is_watched && size > seen->size ? buffer_reserve(seen, size - seen->size) : 0;

        if (r < 0)
            return r;
    }
    return 0;
}

static void remember(const struct look *look)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        struct buffer *seen = &look->changes->seen[table];
        size_t word_count = look->tables[table].word_count;

        if (!look->tables[table].is_watched)
            continue;
        PROFILE_FOREACH (look->profile, table, id)
            sum_up(look, table, id, (uint64_t *)seen->data + (id - 1) * word_count);
        seen->size = profile_count(look->profile, table) * word_count * sizeof(uint64_t);
    }
}

int changes_take(struct changes *changes, const struct profile *profile, struct profile *gains,
                 int64_t now_ns)
{
    struct look look = look_at(changes, profile);
    int r = reserve(&look);

    if (r < 0)
        return r;
    r = profile_copy_by_id(gains, profile, &(struct id_selector){keep_gain, &look},
                           &(struct row_roots){visit_described, &look});
    remember(&look);
    changes->looked_ns = now_ns;
    return r;
}

int changes_skip(struct changes *changes, const struct profile *profile)
{
    struct look look = look_at(changes, profile);

    changes_release(changes);
    int r = reserve(&look);
    if (r == 0)
        remember(&look);
    return r;
}

void changes_release(struct changes *changes)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        buffer_release(&changes->seen[table]);
}
