/*
 * Remembers a few words for each row: its sums, or a hash if it describes something and counts nothing. A row
 * that has not changed costs one comparison of those words; all other work is for the rows that have.
 */
#include "live/changes.h"

#include "model/schema.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAX_SUMS 8

struct watched_table {
    const char *rows; /* row 0 */
    size_t row_size;
    uint32_t count, seen_count;
    uint64_t *seen;    /* row 1's words */
    size_t word_count; /* 0 if the table is not watched */
    size_t sum_count;
    uint8_t sum_offsets[MAX_SUMS];
    struct buffer changed; /* uint32_t ids of rows that were seen before */
};

struct comparison {
    struct watched_table tables[TABLE_COUNT];
    int64_t since_ns;
};

static void comparison_release(struct comparison *comparison)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        buffer_release(&comparison->tables[table].changed);
}

static bool describes(enum table_id table)
{
    return table == TABLE_PROCESSES || table == TABLE_OBJECTS || table == TABLE_PLACES ||
           table == TABLE_MAPPINGS || table == TABLE_GUEST_PAGES || table == TABLE_FILE_PAGES ||
           table == TABLE_CENSUSES;
}

/* Also reserves all that is to be remembered: to remember only a part would count the rest again. */
static int watch_table(struct watched_table *watched, const struct profile *profile, enum table_id table,
                       struct buffer *seen)
{
    COLUMNS_FOREACH (schema_of(table), column) {
        if (column->merge != MERGE_SUM)
            continue;
        ASSERT(watched->sum_count < MAX_SUMS && column->size == sizeof(uint64_t));
        watched->sum_offsets[watched->sum_count++] = column->offset;
    }
    watched->word_count = watched->sum_count ?: describes(table);
    if (!watched->word_count)
        return 0;
    size_t bytes_a_row = watched->word_count * sizeof(uint64_t);

    watched->rows = profile_row(profile, table, 0);
    watched->row_size = schema_of(table)->row_size;
    watched->count = profile_count(profile, table);
    watched->seen_count = seen->size / bytes_a_row;
    ASSERT(watched->count >= watched->seen_count);

    int r = buffer_reserve(seen, (watched->count - watched->seen_count) * bytes_a_row);
    watched->seen = (uint64_t *)seen->data;
    return r;
}

static int watch_tables(struct comparison *comparison, struct changes *changes, const struct profile *profile)
{
    int r = 0;

    for (int table = 0; r == 0 && table < TABLE_COUNT; table++)
        r = watch_table(&comparison->tables[table], profile, table, &changes->seen[table]);
    return r;
}

static inline uint64_t current_word(const struct watched_table *watched, uint32_t id, size_t word)
{
    const char *row = watched->rows + id * watched->row_size;

    return watched->sum_count ? *(const uint64_t *)(row + watched->sum_offsets[word])
                              : XXH3_64bits(row, watched->row_size);
}

static inline uint64_t *seen_words(const struct watched_table *watched, uint32_t id)
{
    return watched->seen + (id - 1) * watched->word_count;
}

static int find_changed_rows(struct watched_table *watched)
{
    for (uint32_t id = 1; id <= watched->seen_count; id++) {
        uint64_t difference = 0;

        for (size_t word = 0; word < watched->word_count; word++)
            difference |= seen_words(watched, id)[word] ^ current_word(watched, id, word);
        if (difference)
            buffer_append(&watched->changed, &id, sizeof(id));
    }
    return watched->changed.error;
}

static void visit_changed_and_new(void *context, root_visitor *visitor, void *state)
{
    const struct comparison *comparison = context;

    for (int table = 0; table < TABLE_COUNT; table++) {
        const struct watched_table *watched = &comparison->tables[table];

        for (size_t i = 0; i < watched->changed.size / sizeof(uint32_t); i++)
            visitor(state, table, &(uint32_t){((const uint32_t *)watched->changed.data)[i]});
        for (uint32_t id = watched->seen_count + 1; id <= watched->count; id++)
            visitor(state, table, &(uint32_t){id});
    }
}

/* These rows have no time bucket, and may have begun long ago. */
static struct span *open_span(enum table_id table, void *row)
{
    if (table == TABLE_PAGES)
        return &((struct page_row *)row)->span;
    return table == TABLE_RELEASES ? &((struct release_row *)row)->span : NULL;
}

static bool subtract_seen(void *context, enum table_id table, uint32_t id, void *row)
{
    const struct comparison *comparison = context;
    const struct watched_table *watched = &comparison->tables[table];
    struct span *span = open_span(table, row);

    if (id > watched->seen_count)
        return true;
    for (size_t i = 0; i < watched->sum_count; i++)
        *(uint64_t *)((char *)row + watched->sum_offsets[i]) -= seen_words(watched, id)[i];
    if (span)
        span->first_ns = MAX(span->first_ns, MIN(span->last_ns, comparison->since_ns));
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a root_visitor */
static void remember_row(void *state, enum table_id table, uint32_t *id)
{
    const struct watched_table *watched = &((const struct comparison *)state)->tables[table];

    for (size_t word = 0; word < watched->word_count; word++)
        seen_words(watched, *id)[word] = current_word(watched, *id, word);
}

static void remember(struct comparison *comparison, struct changes *changes)
{
    visit_changed_and_new(comparison, remember_row, comparison);
    for (int table = 0; table < TABLE_COUNT; table++)
        changes->seen[table].size =
            comparison->tables[table].count * comparison->tables[table].word_count * sizeof(uint64_t);
}

int changes_take(struct changes *changes, const struct profile *profile, struct profile *gains,
                 int64_t now_ns)
{
    __attribute__((cleanup(comparison_release))) struct comparison comparison = {.since_ns =
                                                                                     changes->looked_ns};
    int r = watch_tables(&comparison, changes, profile);

    for (int table = 0; r == 0 && table < TABLE_COUNT; table++)
        r = find_changed_rows(&comparison.tables[table]);
    if (r < 0)
        return r;
    r = profile_copy_roots(gains, profile, &(struct id_selector){subtract_seen, &comparison, NULL},
                           &(struct row_roots){visit_changed_and_new, &comparison});
    remember(&comparison, changes);
    changes->looked_ns = now_ns;
    return r;
}

int changes_skip(struct changes *changes, const struct profile *profile)
{
    struct comparison comparison = {0};

    changes_release(changes);
    int r = watch_tables(&comparison, changes, profile);
    if (r == 0)
        remember(&comparison, changes);
    return r;
}

void changes_release(struct changes *changes)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        buffer_release(&changes->seen[table]);
}
