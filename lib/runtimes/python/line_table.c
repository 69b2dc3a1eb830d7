#include "line_table.h"

#define INSTRUCTION_SIZE 2
#define NO_LINE_IN_3_10 (-128)
#define ENTRY_START 0x80
#define VARINT_MORE 0x40
#define VARINT_BITS 6

/* From 3.11, bits 3 to 6 of an entry's first byte. Those below ONE_LINE stay on the same line. */
enum entry_form {
    FORM_ONE_LINE = 10, /* this and the next two move on by 0, 1 and 2 lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG,
    FORM_NO_LINE,
};

/* Pairs of steps, in offset and in line, to where the next line starts. */
static int64_t find_in_3_9(const struct line_table *table, uint32_t offset)
{
    int64_t line = table->first_line;
    uint64_t start = 0;

    for (size_t at = 0; at + 1 < table->size; at += 2) {
        start += table->bytes[at];
        if (start > offset)
            return line;
        line += (int8_t)table->bytes[at + 1];
    }
    return table->is_cut ? 0 : line;
}

/* Pairs of a length and the step to its line. */
static int64_t find_in_3_10(const struct line_table *table, uint32_t offset)
{
    int64_t line = table->first_line;
    uint64_t end = 0;

    for (size_t at = 0; at + 1 < table->size; at += 2) {
        int step = (int)(int8_t)table->bytes[at + 1];

        end += table->bytes[at];
        line += step == NO_LINE_IN_3_10 ? 0 : step;
        if (end > offset)
            return step == NO_LINE_IN_3_10 ? 0 : line;
    }
    return 0;
}

/* Its lowest bit is its sign. False if it runs past the table, or is too long for a line. */
static bool read_signed_varint(const struct line_table *table, size_t at, int64_t *out)
{
    uint64_t value = 0;

    for (unsigned shift = 0; at < table->size && shift < 32; at++, shift += VARINT_BITS) {
        value |= (uint64_t)(table->bytes[at] & (VARINT_MORE - 1)) << shift;
        if (!(table->bytes[at] & VARINT_MORE)) {
            *out = value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
            return true;
        }
    }
    return false;
}

/* Entries of several sizes. Only an entry's first byte has its top bit set. */
static int64_t find_in_3_11(const struct line_table *table, uint32_t offset)
{
    int64_t line = table->first_line;
    uint64_t end = 0;

    for (size_t at = 0; at < table->size; at++) {
        unsigned head = table->bytes[at], form = head >> 3 & 0xf;
        int64_t step = form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS ? form - FORM_ONE_LINE : 0;

        if (!(head & ENTRY_START))
            continue;
        if ((form == FORM_NO_COLUMNS || form == FORM_LONG) && !read_signed_varint(table, at + 1, &step))
            return 0;
        line += step;
        end += (uint64_t)((head & 0x7) + 1) * INSTRUCTION_SIZE;
        if (end > offset)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

int64_t line_table_find(const struct line_table *table, uint32_t offset)
{
    if (table->version == 9)
        return find_in_3_9(table, offset);
    return table->version == 10 ? find_in_3_10(table, offset) : find_in_3_11(table, offset);
}
