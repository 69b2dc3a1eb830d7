/* What the snapshot's reader and writer share. */
#pragma once

#include "base/buffer.h"
#include "model/schema.h"
#include "snapshot/sqlite.h"

#define SNAPSHOT_APPLICATION_ID 0x666c7464 /* "fltd" */

static inline size_t snapshot_page_size(const void *image)
{
    size_t size = header_word(image, HEADER_PAGE_SIZE) >> 16;

    return size == 1 ? 65536 : size;
}

/* Appends `id, "a", "b"`, with 0 for each column that a file of this version lacks. */
static inline void append_column_names(struct buffer *sql, const struct table_schema *schema,
                                       uint32_t version)
{
    buffer_printf(sql, "id");
    COLUMNS_FOREACH (schema, column) {
        if (column->since > version)
            buffer_printf(sql, ", 0");
        else
            buffer_printf(sql, ", `%s`", column->name);
    }
}
