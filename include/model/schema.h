/* Describes every table once. Merging, copying, snapshots and the socket's export all follow it. */
#pragma once

#include "base/macros.h"
#include "model/rows.h"

#define SCHEMA_MAX_COLUMNS 32
#define SCHEMA_MAX_ROW_SIZE 128

enum column_type {
    COLUMN_NUMBER,
    COLUMN_TEXT,
    COLUMN_REFERENCE,
};

enum column_merge {
    MERGE_KEY,
    MERGE_SUM,
    MERGE_AMOUNT, /* of a single event, which a second row can only repeat: the larger stays */
    MERGE_MIN,    /* as signed numbers */
    MERGE_MAX,
    MERGE_LATEST, /* unless the new value is 0 */
    MERGE_FIRST,  /* unless the old value is 0 */
    MERGE_BITS,   /* those that are set in either */
};

struct column {
    const char *name;
    uint8_t offset;
    uint8_t size;
    uint8_t type;   /* enum column_type */
    uint8_t merge;  /* enum column_merge */
    uint8_t target; /* enum table_id, for a reference */
    uint8_t since;  /* the first snapshot version that has it, or 0; it reads as 0 from older files */
};

/* Why a copy of a profile holds a row. */
enum table_role {
    ROLE_SELECTED,   /* it was selected, or is referred to */
    ROLE_REFERENCED, /* it is referred to */
    ROLE_ATTACHED,   /* what it refers to was copied */
};

struct table_schema {
    const char *name;
    size_t row_size;
    enum table_role role;
    const struct column *columns;
    size_t column_count;
    uint8_t since; /* the first snapshot version that has it, or 0; it reads as empty from older files */
};

/* Room for a row of any table. */
union any_row {
    uint64_t words[SCHEMA_MAX_ROW_SIZE / sizeof(uint64_t)];
};

const struct table_schema *schema_of(enum table_id table);
size_t schema_key_size(const struct table_schema *schema);

#define COLUMNS_FOREACH(schema, item) \
    for (const struct column *item = (schema)->columns; (item) < (schema)->columns + (schema)->column_count; \
         (item)++)

static inline uint64_t column_get(const struct column *column, const void *row)
{
    const void *field = (const char *)row + column->offset;

    if (column->size == sizeof(uint64_t))
        return *(const uint64_t *)field;
    return column->size == sizeof(uint32_t) ? *(const uint32_t *)field : *(const uint8_t *)field;
}

static inline void column_set(const struct column *column, void *row, uint64_t value)
{
    void *field = (char *)row + column->offset;

    if (column->size == sizeof(uint64_t))
        *(uint64_t *)field = value;
    else if (column->size == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint8_t *)field = (uint8_t)value;
}
