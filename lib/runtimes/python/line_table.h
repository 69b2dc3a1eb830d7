/* CPython's tables from bytecode offsets to lines. 3.9, 3.10 and 3.11 each brought a format of their own. */
#pragma once

#include "base/macros.h"

struct line_table {
    const uint8_t *bytes;
    size_t size;
    uint32_t version;
    int32_t first_line;
    bool is_cut; /* only its start was copied */
};

/* The line of the instruction at `offset`, in bytes. 0 if it has none, or the table does not reach it. */
int64_t line_table_find(const struct line_table *table, uint32_t offset);
