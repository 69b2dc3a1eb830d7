#include "recordings/formats/fault_time.h"

#include "recordings/input/csv.h"

#include <errno.h>

/* 2001 to 2096 */
#define FIRST_UNIX_SECOND UINT64_C(1000000000)
#define LAST_UNIX_SECOND UINT64_C(4000000000)

/* A spreadsheet drops a fraction of zeros, so one whole number does not yet mean microseconds. */
static bool fraction_follows(const struct lines *lines, const struct fault_header *header)
{
    AUTO_FREE char *copy = strdup(lines->buffer.data + lines->next);
    struct slice cells[FAULT_CSV_MAX_COLUMNS];
    int column = header->indexes[COLUMN_TIME];
    uint64_t ignored = 0;
    bool whole = true;

    for (char *rest = copy, *line; whole && (line = strsep(&rest, "\r\n"));)
        if (csv_split(line, header->separator, cells, ARRAY_SIZE(cells)) > column)
            csv_number(cells[column], 0, true, &ignored, &whole);
    return !whole;
}

int fault_time_choose_unit(struct reading *reading, const struct fault_header *header, struct slice cell,
                           int64_t *out)
{
    bool is_kona = streq(header->names[COLUMN_TIME], "time"), whole = false;
    uint64_t value = 0;
    int r = csv_number(cell, 0, is_kona, &value, &whole);

    if (r == -EDOM && strchr(cell.text, '.') && header->separator == ',')
        r = csv_number(cell, 0, true, &value, &whole);
    if (r < 0)
        return r;
    bool may_be_unix = value >= FIRST_UNIX_SECOND && value <= LAST_UNIX_SECOND;
    const char *mark = skip_digits(cell.text);
    bool has_decimals = *mark && !*skip_digits(mark + 1) && (may_be_unix || strlen(mark) > 4);
    bool seconds = is_kona || !whole || has_decimals || fraction_follows(&reading->lines, header);

    if (!seconds && may_be_unix)
        profile_add_note(tally_profile(reading->tally),
                         "tstamp has no fraction, so it is read as microseconds since "
                         "the start; if it is Unix seconds, name the column time.");
    *out = seconds ? SECOND : MICROSECOND;
    /* No Unix time in seconds is that large: it is in milliseconds, or finer. */
    for (; is_kona && *out > 1 && value >= FIRST_UNIX_SECOND * 1000; value /= 1000)
        *out /= 1000;
    return 0;
}

/* A unit is a power of ten, whose exponent is the number of its trailing zero bits. */
int fault_time_parse(struct slice cell, int64_t unit, int64_t *out_ns)
{
    const char *at = cell.text;
    uint64_t value = 0;
    bool whole = false;

    if (unit == SECOND && *skip_digits(at) == '.' && scan_time(&at, out_ns) && !*at)
        return 0;
    at = cell.text;
    if (scan_decimal(&at, &value) && !*at)
        return __builtin_mul_overflow(value, unit, out_ns) ? -EINVAL : 0;
    int r = csv_number(cell, __builtin_ctzll((uint64_t)unit), unit == SECOND, &value, &whole);
    if (r < 0 || value > INT64_MAX)
        return r < 0 ? r : -EINVAL;
    *out_ns = (int64_t)value;
    return unit == SECOND || whole ? 0 : -ERANGE;
}
