#include "recordings/formats/fault_header.h"

#include "recordings/input/csv.h"

#define MAX_HEADER_LENGTH 8192

/* Where a file has two names for one column, the earlier here is used. */
static const struct {
    const char *name;
    enum fault_column column;
} known_names[] = {
    {"tstamp", COLUMN_TIME}, {"time", COLUMN_TIME},    {"ip", COLUMN_IP},     {"addr", COLUMN_ADDRESS},
    {"pages", COLUMN_PAGES}, {"flags", COLUMN_KIND},   {"kind", COLUMN_KIND}, {"tid", COLUMN_TID},
    {"trace", COLUMN_TRACE}, {"btrace", COLUMN_TRACE},
};

static unsigned find_columns(const struct slice *cells, int count, struct fault_header *out)
{
    unsigned found = 0;

    memset(out->indexes, -1, sizeof(out->indexes));
    for (size_t known = 0; known < ARRAY_SIZE(known_names); known++) {
        enum fault_column column = known_names[known].column;

        for (int i = 0; i < count; i++) {
            if (strcasecmp(cells[i].text, known_names[known].name) != 0)
                continue;
            if (out->names[column] == known_names[known].name)
                out->repeated = out->names[column];
            if (out->names[column])
                continue;
            out->indexes[column] = i;
            out->names[column] = known_names[known].name;
            found++;
        }
    }
    return found;
}

bool fault_header_parse(const char *line, struct fault_header *out)
{
    struct slice cells[FAULT_CSV_MAX_COLUMNS];
    char copy[MAX_HEADER_LENGTH];
    size_t size = strlen(line) + 1;

    for (const char *separator = ",;\t"; size <= sizeof(copy) && *separator; separator++) {
        int count = csv_split(memcpy(copy, line, size), *separator, cells, ARRAY_SIZE(cells));

        if (count < 2 || count > FAULT_CSV_MAX_COLUMNS)
            continue;
        while (count && !cells[count - 1].size)
            count--;
        *out = (struct fault_header){.separator = *separator, .cells = count};
        if (find_columns(cells, count, out) >= 2 && (out->names[COLUMN_IP] || out->names[COLUMN_TRACE]))
            return true;
    }
    return false;
}
