#include "base/table.h"

#include "base/buffer.h"

#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_CAPACITY 8u
#define ROW_LIMIT (1u << 30)
#define SHORT_KEY_SIZE 128
#define INDEX_BATCH 32

struct slot {
    uint32_t hash;
    uint32_t id;
};

struct table {
    char *rows;
    struct slot *slots; /* Open addressing, at most three quarters full. */
    size_t row_size;
    size_t key_size;
    uint32_t count;
    uint32_t unindexed; /* the last rows, which table_append() added */
    uint32_t capacity;
    uint32_t max_rows;
    uint32_t mask;
    bool is_bulk;
};

int table_new(size_t row_size, size_t key_size, uint32_t max_rows, struct table **out)
{
    AUTO(table_free) struct table *table = malloc(sizeof(*table));

    if (!table)
        return -ENOMEM;
    *table = (struct table){
        .rows = calloc(FIRST_CAPACITY + 1, row_size),
        .slots = calloc(FIRST_CAPACITY, sizeof(struct slot)),
        .row_size = row_size,
        .key_size = key_size,
        .capacity = FIRST_CAPACITY,
        .max_rows = MIN(max_rows, ROW_LIMIT),
        .mask = FIRST_CAPACITY - 1,
    };
    if (!table->rows || !table->slots)
        return -ENOMEM;
    *out = TAKE(table);
    return 0;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    free(table->rows);
    free(table->slots);
    free(table);
}

void *table_row(const struct table *table, uint32_t id)
{
    return table->rows + id * table->row_size;
}

__attribute__((noinline)) static uint32_t hash_long_key(const void *key, size_t size)
{
    return (uint32_t)XXH3_64bits(key, size);
}

/* With the size bounded, only xxHash's few lines for short keys are inlined. */
__attribute__((flatten)) static uint32_t hash_key(const struct table *table, const void *key)
{
    return table->key_size <= SHORT_KEY_SIZE ? (uint32_t)XXH3_64bits(key, table->key_size)
                                             : hash_long_key(key, table->key_size);
}

static inline bool words_differ(const char *a, const char *b, size_t offset)
{
    return memcmp(a + offset, b + offset, sizeof(uint64_t)) != 0;
}

/* Keys are a few words, and a call to memcmp() would take longer than comparing them. */
static inline bool has_key(const struct table *table, uint32_t id, const void *key)
{
    const char *row = table_row(table, id);
    size_t size = table->key_size;

    if (size < sizeof(uint64_t))
        return memcmp(row, key, size) == 0;
    for (size_t offset = 0; offset < size - sizeof(uint64_t); offset += sizeof(uint64_t))
        if (words_differ(row, key, offset))
            return false;
    return !words_differ(row, key, size - sizeof(uint64_t));
}

/* The key's slot, or the empty one where it belongs. */
static inline struct slot *probe(const struct table *table, const void *key, uint32_t hash)
{
    for (uint32_t i = hash;; i++) {
        struct slot *slot = &table->slots[i & table->mask];

        if (!slot->id || (slot->hash == hash && has_key(table, slot->id, key)))
            return slot;
    }
}

/* What the slots' mask must be for one more than `rows`. */
static uint32_t needed_mask(const struct table *table, uint32_t rows)
{
    uint32_t mask = table->mask;

    while (rows >= mask / 4 * 3)
        mask = mask * 2 + 1;
    return mask;
}

static int grow_slots(struct table *table, uint32_t rows)
{
    uint32_t mask = needed_mask(table, rows);
    struct slot *slots = calloc((size_t)mask + 1, sizeof(*slots));

    if (!slots)
        return -ENOMEM;
    if (table->is_bulk)
        advise_huge_pages(slots, ((size_t)mask + 1) * sizeof(*slots));
    for (size_t old = 0; old <= table->mask; old++) {
        uint32_t i = table->slots[old].hash;

        if (!table->slots[old].id)
            continue;
        while (slots[i & mask].id)
            i++;
        slots[i & mask] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->mask = mask;
    return 0;
}

static int grow_rows(struct table *table, uint32_t capacity)
{
    char *rows = reallocarray(table->rows, (size_t)capacity + 1, table->row_size);

    if (!rows)
        return -ENOMEM;
    table->rows = rows;
    table->capacity = capacity;
    return 0;
}

static int make_room(struct table *table)
{
    if (table->count >= table->max_rows)
        return -ENOSPC;
    return table->count == table->capacity ? grow_rows(table, table->capacity + table->capacity / 2) : 0;
}

static bool is_crowded(const struct table *table)
{
    return table->count >= table->mask / 4 * 3;
}

int table_reserve(struct table *table, size_t rows)
{
    rows = MIN(rows, table->max_rows);
    if (rows > table->capacity && grow_rows(table, rows) < 0)
        return -ENOMEM;
    advise_huge_pages(table->rows, rows * table->row_size);
    table->is_bulk = true;
    return 0;
}

int table_reserve_index(struct table *table, size_t rows)
{
    rows = MIN(rows, table->max_rows);
    return needed_mask(table, rows) == table->mask ? 0 : grow_slots(table, rows);
}

int table_append(struct table *table, const void *row, uint32_t *id)
{
    int r = make_room(table);

    if (r < 0)
        return r;
    table->unindexed++;
    *id = ++table->count;
    memcpy(table_row(table, *id), row, table->row_size);
    return 0;
}

static int index_appended(struct table *table)
{
    if (is_crowded(table) && grow_slots(table, table->count) < 0)
        return -ENOMEM;
    while (table->unindexed) {
        uint32_t first = table->count - table->unindexed + 1, count = MIN(table->unindexed, INDEX_BATCH);
        uint32_t hashes[INDEX_BATCH];

        for (uint32_t i = 0; i < count; i++)
            hashes[i] = table_prefetch(table, table_row(table, first + i));
        for (uint32_t i = 0; i < count; i++) {
            struct slot *slot = probe(table, table_row(table, first + i), hashes[i]);

            if (!slot->id)
                *slot = (struct slot){hashes[i], first + i};
        }
        table->unindexed -= count;
    }
    return 0;
}

uint32_t table_prefetch(const struct table *table, const void *key)
{
    uint32_t hash = hash_key(table, key);

    __builtin_prefetch(&table->slots[hash & table->mask]);
    return hash;
}

int table_intern(struct table *table, const void *key, uint32_t *id)
{
    return table_intern_hashed(table, key, hash_key(table, key), id);
}

int table_intern_hashed(struct table *table, const void *key, uint32_t hash, uint32_t *id)
{
    if (table->unindexed && index_appended(table) < 0)
        return -ENOMEM;

    struct slot *slot = probe(table, key, hash);
    if (slot->id) {
        *id = slot->id;
        return 0;
    }
    int r = make_room(table);
    if (r < 0)
        return r;
    if (is_crowded(table)) {
        if (grow_slots(table, table->count) < 0)
            return -ENOMEM;
        slot = probe(table, key, hash);
    }
    *slot = (struct slot){.hash = hash, .id = ++table->count};
    char *row = table_row(table, slot->id);
    memcpy(row, key, table->key_size);
    memset(row + table->key_size, 0, table->row_size - table->key_size);
    *id = slot->id;
    return 1;
}

void *table_upsert(struct table *table, const void *key)
{
    uint32_t id = 0;

    return table_intern(table, key, &id) < 0 ? NULL : table_row(table, id);
}

uint32_t table_find(const struct table *table, const void *key)
{
    uint32_t id = probe(table, key, hash_key(table, key))->id;

    for (uint32_t next = table->count - table->unindexed + 1; !id && next <= table->count; next++)
        id = has_key(table, next, key) ? next : 0;
    return id;
}

void *table_lookup(const struct table *table, const void *key)
{
    uint32_t id = table_find(table, key);

    return id ? table_row(table, id) : NULL;
}

static struct slot *slot_of_row(const struct table *table, uint32_t id)
{
    const void *row = table_row(table, id);

    return probe(table, row, hash_key(table, row));
}

/* Shifts later members of the cluster back, so that no tombstone is needed. */
static void empty_slot(struct table *table, uint32_t hole)
{
    for (uint32_t i = (hole + 1) & table->mask; table->slots[i].id; i = (i + 1) & table->mask) {
        if (((i - table->slots[i].hash) & table->mask) >= ((i - hole) & table->mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole] = (struct slot){0};
}

void table_remove(struct table *table, uint32_t id)
{
    if (id == 0)
        return;
    empty_slot(table, slot_of_row(table, id) - table->slots);
    if (id != table->count) {
        slot_of_row(table, table->count)->id = id;
        memcpy(table_row(table, id), table_row(table, table->count), table->row_size);
    }
    table->count--;
}

void table_clear(struct table *table)
{
    memset(table->slots, 0, ((size_t)table->mask + 1) * sizeof(*table->slots));
    table->count = table->unindexed = 0;
}

uint32_t table_count(const struct table *table)
{
    return table->count;
}

size_t table_bytes(const struct table *table)
{
    size_t slots = (size_t)(table->unindexed ? needed_mask(table, table->count) : table->mask) + 1;

    return table->count * table->row_size + slots * sizeof(*table->slots);
}
