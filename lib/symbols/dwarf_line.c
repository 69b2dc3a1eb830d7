#include "dwarf_line.h"

#include "base/macros.h"

#define MAX_ROWS_AT_ADDRESS 4096

struct line_table {
    Dwarf_Lines *lines;
    size_t count;
};

static uint64_t address_of(Dwarf_Line *line)
{
    Dwarf_Addr address = 0;

    return dwarf_lineaddr(line, &address) == 0 ? address : 0;
}

static bool ends_sequence(Dwarf_Line *line)
{
    bool ends = false;

    return dwarf_lineendsequence(line, &ends) == 0 && ends;
}

static struct level level_of(Dwarf_Line *line)
{
    int number;

    if (!line || dwarf_lineno(line, &number) != 0)
        return (struct level){0};
    return (struct level){.file = dwarf_linesrc(line, NULL, NULL), .line = (unsigned)number};
}

/* The index-th of the rows at exactly this address, or NULL. */
static Dwarf_Line *row_at(struct line_table table, uint64_t address, size_t index)
{
    size_t low = 0, high = table.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (address_of(dwarf_onesrcline(table.lines, middle)) < address)
            low = middle + 1;
        else
            high = middle;
    }
    Dwarf_Line *line = index < MAX_ROWS_AT_ADDRESS ? dwarf_onesrcline(table.lines, low + index) : NULL;
    return line && address_of(line) == address ? line : NULL;
}

/* Functions that the linker folded into one each keep their rows, which libdw mixes. They end on different
 * lines, whereas libdw shows one end twice if gcc has left an empty row there. */
static bool is_folded(struct line_table table, uint64_t code_end)
{
    struct level first = {0};
    Dwarf_Line *line;

    for (size_t i = 0; (line = row_at(table, code_end, i)); i++) {
        struct level end = level_of(line);

        if (!ends_sequence(line) || !end.file)
            continue;
        if (first.file && (end.line != first.line || !streq(end.file, first.file)))
            return true;
        first = end;
    }
    return false;
}

/* Of the rows at one address, the function's own is the first at or after its declaration. */
static struct level line_within(struct line_table table, uint64_t address, Dwarf_Die *function)
{
    struct level best = {0};
    Dwarf_Line *line;
    int declared = 0;

    if (dwarf_decl_line(function, &declared) != 0)
        return best;
    /* A .dwo does not tell the file. */
    const char *file = dwarf_decl_file(function);
    for (size_t i = 0; (line = row_at(table, address, i)); i++) {
        struct level level = level_of(line);

        if (!ends_sequence(line) && level.file && (!file || streq(level.file, file)) &&
            level.line >= (unsigned)declared && (!best.file || level.line < best.line))
            best = level;
    }
    return best;
}

struct level dwarf_line_at(Dwarf_Die *unit, uint64_t address, Dwarf_Die *function, uint64_t code_end)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    struct line_table table;

    if (line && function && dwarf_getsrclines(unit, &table.lines, &table.count) == 0 &&
        is_folded(table, code_end))
        return line_within(table, address_of(line), function);
    return level_of(line);
}
