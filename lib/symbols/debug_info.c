/* Indexes compilation units by address, and each unit's functions when it is first needed. */
#include "debug_info.h"

#include "dwarf_line.h"
#include "dwarf_name.h"
#include "dwarf_open.h"
#include "range_index.h"
#include "split_unit.h"

#include <dwarf.h>
#include <errno.h>

#define MAX_SPLIT_BYTES ((size_t)64 << 20)
#define MAX_DEPTH 256
#define MAX_OVERLAPPING_UNITS 16
/* Linkers leave the code that they discarded at address 0 or 1. */
#define LAST_DISCARDED_START 1

struct unit {
    Dwarf_Die die;
    bool may_be_split;
    struct split_unit *split; /* while its .dwo is in memory */
    bool is_indexed;
    uint64_t discarded_end;       /* below it, libdw mixes the lines of discarded code with the real ones */
    struct range_index functions; /* to the offsets of their entries */
};

struct debug_info {
    const struct elf_image *image;
    const char *path;
    struct debug_opener opener;
    Dwarf *dwarf;
    Dwarf *shared;
    struct dwarf_package *package;
    size_t split_bytes;
    bool is_indexed;
    struct buffer units;
    struct range_index unit_ranges; /* to positions in `units` */
    struct buffer names[CODE_NAME_MAX_LEVELS];
};

int debug_info_open(struct elf_image *image, struct elf_image *shared, const char *path,
                    struct debug_opener opener, struct debug_info **out)
{
    AUTO(debug_info_free) struct debug_info *info = calloc(1, sizeof(*info));

    if (!info)
        return -ENOMEM;
    info->image = image;
    info->path = path;
    info->opener = opener;
    info->dwarf = dwarf_open(image);
    if (!info->dwarf)
        return -ENODATA;
    info->shared = shared ? dwarf_open(shared) : NULL;
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    *out = TAKE(info);
    return 0;
}

static void close_split_units(struct debug_info *info)
{
    for (size_t i = 0; i < info->units.size / sizeof(struct unit); i++)
        split_unit_free(TAKE(((struct unit *)info->units.data)[i].split));
    info->split_bytes = 0;
}

static void open_split_unit(struct debug_info *info, struct unit *unit)
{
    if (info->package && !dwarf_package_is_intact(info->package)) {
        close_split_units(info);
        dwarf_package_free(TAKE(info->package));
    }
    if (!unit->may_be_split || unit->split)
        return;
    if (info->package || info->split_bytes > MAX_SPLIT_BYTES)
        close_split_units(info);
    unit->split = split_unit_open(info->image, info->package, &unit->die, info->path, info->opener);
    unit->may_be_split = unit->split != NULL;
    if (unit->split)
        info->split_bytes += split_unit_size(unit->split);
    else /* Any offsets in it are the .dwo's. */
        range_index_release(&unit->functions);
}

static Dwarf_Die *tree_of(struct unit *unit)
{
    return unit->split ? split_unit_root(unit->split) : &unit->die;
}

static ptrdiff_t next_range(const struct unit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
                            Dwarf_Addr *start, Dwarf_Addr *end)
{
    return unit->split ? split_unit_ranges(unit->split, die, at, base, start, end)
                       : dwarf_ranges(die, at, base, start, end);
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    close_split_units(info);
    dwarf_package_free(info->package);
    for (size_t i = 0; i < info->units.size / sizeof(struct unit); i++)
        range_index_release(&((struct unit *)info->units.data)[i].functions);
    for (size_t i = 0; i < ARRAY_SIZE(info->names); i++)
        buffer_release(&info->names[i]);
    buffer_release(&info->units);
    range_index_release(&info->unit_ranges);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    free(info);
}

Dwarf_CFI *debug_info_frames(struct debug_info *info)
{
    return dwarf_getcfi(info->dwarf);
}

static void add_ranges(const struct debug_info *info, struct unit *unit, Dwarf_Die *die,
                       struct range_index *index, uint64_t value)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = next_range(unit, die, at, &base, &start, &end)) > 0;) {
        if (start <= LAST_DISCARDED_START)
            unit->discarded_end = MAX(unit->discarded_end, end);
        else if (elf_image_is_code(info->image, start) && range_index_add(index, start, end, value) < 0)
            return;
    }
}

/* Reads the units themselves, because .debug_aranges is often missing or partial. */
static void index_units(struct debug_info *info)
{
    struct unit unit = {0};
    Dwarf_CU *cursor = NULL;
    bool some_are_split = false;
    uint8_t type;

    info->is_indexed = true;
    while (dwarf_get_units(info->dwarf, cursor, &cursor, NULL, &type, &unit.die, NULL) == 0) {
        size_t position = info->units.size / sizeof(unit);

        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        unit.may_be_split = type == DW_UT_skeleton;
        some_are_split |= unit.may_be_split;
        if (buffer_append(&info->units, &unit, sizeof(unit)) < 0)
            break;
        add_ranges(info, &unit, &unit.die, &info->unit_ranges, position);
    }
    range_index_sort(&info->unit_ranges);
    if (some_are_split)
        info->package = dwarf_package_open(info->path, info->opener);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type;
}

static void index_functions(const struct debug_info *info, struct unit *unit)
{
    Dwarf_Die path[MAX_DEPTH];
    int depth = dwarf_child(tree_of(unit), &path[0]) == 0 ? 0 : -1;
    Dwarf_Off last = 0;

    unit->is_indexed = true;
    /* Offsets only rise in a sound tree; a corrupt one could lead through the same entries many times. */
    while (depth >= 0 && dwarf_dieoffset(&path[depth]) > last) {
        Dwarf_Die *die = &path[depth];
        int tag = dwarf_tag(die);

        last = dwarf_dieoffset(die);
        if (tag == DW_TAG_subprogram)
            add_ranges(info, unit, die, &unit->functions, last);
        if (may_hold_functions(tag) && depth + 1 < MAX_DEPTH && dwarf_child(die, &path[depth + 1]) == 0) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
            depth--;
    }
    range_index_sort(&unit->functions);
}

static bool holds_address(const struct unit *unit, Dwarf_Die *die, uint64_t address)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = next_range(unit, die, at, &base, &start, &end)) > 0;)
        if (address >= start && address < end)
            return true;
    return false;
}

static bool find_inner_scope(const struct unit *unit, Dwarf_Die *scope, uint64_t address, Dwarf_Die *out)
{
    for (int end = dwarf_child(scope, out); end == 0; end = dwarf_siblingof(out, out)) {
        int tag = dwarf_tag(out);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
             tag == DW_TAG_catch_block) &&
            holds_address(unit, out, address))
            return true;
    }
    return false;
}

static void add_level(struct debug_info *info, Dwarf_Die *function, struct level level, struct levels *out)
{
    level.function = dwarf_function_name(function, &info->names[MIN(out->count, CODE_NAME_MAX_LEVELS - 1)]);
    /* An inlined function's name may be in a dwz file that is missing. The function around it then stands for
     * it. */
    if (level.function || dwarf_tag(function) != DW_TAG_inlined_subroutine)
        levels_add(out, level);
}

static struct level call_site(struct unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        return (struct level){0};
    return (struct level){.file = dwarf_filesrc(files, file, NULL, NULL), .line = (unsigned)line};
}

static struct level line_at(struct unit *unit, uint64_t address, Dwarf_Die *function, uint64_t function_end)
{
    return address <= unit->discarded_end ? (struct level){0}
                                          : dwarf_line_at(&unit->die, address, function, function_end);
}

static void add_levels(struct debug_info *info, struct unit *unit, Dwarf_Die *function, uint64_t function_end,
                       uint64_t address, struct levels *out)
{
    Dwarf_Die scopes[MAX_DEPTH] = {*function};
    size_t depth = 0;

    while (depth + 1 < MAX_DEPTH && find_inner_scope(unit, &scopes[depth], address, &scopes[depth + 1]))
        depth++;
    while (depth > 0 && dwarf_tag(&scopes[depth]) != DW_TAG_inlined_subroutine)
        depth--;
    struct level level = line_at(unit, address, &scopes[depth], function_end);
    for (; depth > 0; depth--) {
        if (dwarf_tag(&scopes[depth]) != DW_TAG_inlined_subroutine)
            continue;
        add_level(info, &scopes[depth], level, out);
        level = call_site(unit, &scopes[depth]);
    }
    add_level(info, function, level, out);
}

void debug_info_find(struct debug_info *info, uint64_t address, struct levels *out)
{
    struct level line_only = {0};

    if (!info->is_indexed)
        index_units(info);
    struct range_search search = range_index_search(&info->unit_ranges, address);
    const struct range *range;

    for (unsigned i = 0; i < MAX_OVERLAPPING_UNITS && (range = range_search_next(&search)); i++) {
        struct unit *unit = (struct unit *)info->units.data + range->value;
        Dwarf_Die function;

        open_split_unit(info, unit);
        if (!unit->is_indexed)
            index_functions(info, unit);
        range = range_index_find(&unit->functions, address);
        if (range && dwarf_offdie(dwarf_cu_getdwarf(tree_of(unit)->cu), range->value, &function)) {
            add_levels(info, unit, &function, range->end, address, out);
            return;
        }
        if (!line_only.file)
            line_only = line_at(unit, address, NULL, 0);
    }
    if (line_only.file)
        levels_add(out, line_only);
}
