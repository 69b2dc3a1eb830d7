/* What the snapshot's reader and writer share. */
#pragma once

#include "base/buffer.h"
#include "model/schema.h"

#include <sqlite3.h>

#define SNAPSHOT_APPLICATION_ID 0x666c7464 /* "fltd" */

DEFINE_AUTO(sqlite3 *, sqlite3_close)
DEFINE_AUTO(sqlite3_stmt *, sqlite3_finalize)
DEFINE_AUTO(unsigned char *, sqlite3_free)

/* Appends `id, "a", "b"`. */
static inline void append_column_names(struct buffer *sql, const struct table_schema *schema)
{
    buffer_printf(sql, "id");
    COLUMNS_FOREACH (schema, column)
        if (column->name)
            buffer_printf(sql, ", `%s`", column->name);
}
