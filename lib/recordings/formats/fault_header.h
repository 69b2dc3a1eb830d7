/* The header line of a Kona, Eden or fltrace fault CSV. */
#pragma once

#include "base/macros.h"

#define FAULT_CSV_MAX_COLUMNS 256

enum fault_column {
    COLUMN_TIME,
    COLUMN_IP,
    COLUMN_ADDRESS,
    COLUMN_PAGES,
    COLUMN_KIND,
    COLUMN_TID,
    COLUMN_TRACE,
    COLUMN_COUNT,
};

struct fault_header {
    char separator;
    int cells;                 /* up to the last that has a name */
    int indexes[COLUMN_COUNT]; /* -1 if absent */
    const char *names[COLUMN_COUNT];
    const char *repeated; /* a column that is there twice, or NULL */
};

/* True if the line names the instruction or the backtrace, and at least one other column that we know. */
bool fault_header_parse(const char *line, struct fault_header *out);
