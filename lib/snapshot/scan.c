/* Walks a table's b-tree, as SQLite's file format lays it out. Every offset in the image is untrusted. */
#include "scan.h"

#include "database.h"

#include <endian.h>
#include <stdio.h>

#define INTERIOR_PAGE 5
#define LEAF_PAGE 13
#define LEAF_HEADER 8
#define INTERIOR_HEADER 12
#define MAX_TREE_DEPTH 20
#define LONGEST_VARINT 9
/* Longer records may spill into other pages; one of integers alone never gets there. */
#define LONGEST_RECORD (SCHEMA_MAX_COLUMNS * 9 + 2)
#define STOPPED 1

struct scan {
    const uint8_t *image;
    size_t size;
    size_t page_size;
    size_t column_count; /* without the id */
    enum table_id table;
    struct loader *loader;
    int64_t loaded;
};

static size_t two_bytes(const uint8_t *at)
{
    return (size_t)at[0] << 8 | at[1];
}

static size_t four_bytes(const uint8_t *at)
{
    return two_bytes(at) << 16 | two_bytes(at + 2);
}

/* UINT64_MAX if it runs past `end`, or is longer than any that we expect. */
static uint64_t take_varint(const uint8_t **at, const uint8_t *end)
{
    uint64_t value = 0;

    for (int i = 1; i < LONGEST_VARINT && *at < end; i++) {
        value = value << 7 | (**at & 0x7f);
        if (!(*(*at)++ & 0x80))
            return value;
    }
    return UINT64_MAX;
}

/* A record is the length of its header, a type for each column, and then the values. */
static bool decode_record(const struct scan *scan, const uint8_t *record, size_t length,
                          struct stored_value *values)
{
    /* By type: NULL, six widths of integer, a float (refused), and the constants 0 and 1. */
    static const uint8_t widths[] = {0, 1, 2, 3, 4, 6, 8, 0, 0, 0};
    size_t header = scan->column_count + 2;
    const uint8_t *value = record + header, *end = record + length;

    /* The id is stored as NULL. */
    if (length < header || record[0] != header || record[1])
        return false;
    for (size_t i = 0; i < scan->column_count; i++) {
        unsigned type = record[2 + i];
        uint64_t bits;

        if (type >= ARRAY_SIZE(widths) || type == 7 || widths[type] > end - value)
            return false;
        value += widths[type];
        /* The eight bytes that end with the value; the file's header is before any page that is scanned. */
        memcpy(&bits, value - sizeof(bits), sizeof(bits));

        unsigned unused = 64 - 8 * widths[type];
        values[i].number = widths[type] ? (int64_t)(be64toh(bits) << unused) >> unused : type == 9;
    }
    return value == end;
}

static int scan_leaf(struct scan *scan, const uint8_t *page, size_t cells)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS] = {0};
    const uint8_t *end = page + scan->page_size;

    for (size_t i = 0; i < cells; i++) {
        const uint8_t *at = page + MIN(two_bytes(page + LEAF_HEADER + 2 * i), scan->page_size);
        uint64_t length = take_varint(&at, end), id = take_varint(&at, end);

        if (id != (uint64_t)scan->loaded + 1 || length > MIN((size_t)(end - at), LONGEST_RECORD) ||
            !decode_record(scan, at, length, values))
            return STOPPED;

        int r = loader_add(scan->loader, scan->table, values);
        if (r < 0)
            return r;
        scan->loaded++;
    }
    return 0;
}

/* Every leaf must bring the next ids, so a cycle ends the scan. */
static int scan_page(struct scan *scan, size_t number, unsigned depth)
{
    if (number < 2 || number > scan->size / scan->page_size || depth > MAX_TREE_DEPTH)
        return STOPPED;

    const uint8_t *page = scan->image + (number - 1) * scan->page_size;
    size_t cells = two_bytes(page + 3);
    int r = 0;

    if (!cells || INTERIOR_HEADER + 2 * cells > scan->page_size)
        return STOPPED;
    if (page[0] != INTERIOR_PAGE)
        return page[0] == LEAF_PAGE ? scan_leaf(scan, page, cells) : STOPPED;
    for (size_t i = 0; r == 0 && i < cells; i++) {
        size_t cell = two_bytes(page + INTERIOR_HEADER + 2 * i);

        r = cell + 4 > scan->page_size ? STOPPED : scan_page(scan, four_bytes(page + cell), depth + 1);
    }
    return r ?: scan_page(scan, four_bytes(page + LEAF_HEADER), depth + 1);
}

/* How many columns follow the id; 0 unless they are the schema's, in its order, and none is text. */
static size_t count_columns(sqlite3 *db, const struct table_schema *schema)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    char sql[96];
    int count = 0;

    snprintf(sql, sizeof(sql), "SELECT * FROM %s", schema->name);
    if (sqlite3_prepare_v2(db, sql, -1, &select, NULL) != SQLITE_OK ||
        !streq(sqlite3_column_name(select, 0) ?: "", "id"))
        return 0;
    COLUMNS_FOREACH (schema, column)
        if (column->type == COLUMN_TEXT || !streq(sqlite3_column_name(select, ++count) ?: "", column->name))
            return 0;
    return sqlite3_column_count(select) == count + 1 ? count : 0;
}

static size_t find_root(sqlite3 *db, const char *name)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;

    if (sqlite3_prepare_v2(db, "SELECT rootpage FROM sqlite_schema WHERE type = 'table' AND name = ?", -1,
                           &select, NULL) != SQLITE_OK)
        return 0;
    sqlite3_bind_text(select, 1, name, -1, SQLITE_STATIC);
    return sqlite3_step(select) == SQLITE_ROW ? sqlite3_column_int64(select, 0) : 0;
}

int64_t scan_table(sqlite3 *db, const void *image, size_t size, enum table_id table, struct loader *loader)
{
    struct scan scan = {.image = image,
                        .size = size,
                        .page_size = snapshot_page_size(image),
                        .column_count = count_columns(db, schema_of(table)),
                        .table = table,
                        .loader = loader};

    if (!scan.column_count || scan.page_size < 512)
        return 0;
    /* A real row takes more than two bytes a column. */
    if (table == TABLE_FAULTS)
        loader_expect(loader, table, size / (2 * scan.column_count));

    int r = scan_page(&scan, find_root(db, schema_of(table)->name), 0);
    return r < 0 ? r : scan.loaded;
}
