/* Indexes compilation units by address, and each unit's functions when it is first needed. */
#include "debug_info.h"

#include "dwarf_name.h"
#include "range_index.h"

#include <dwarf.h>
#include <endian.h>
#include <errno.h>
#include <stdio.h>

#define MAX_UNPACKED_BYTES (UINT64_C(2) << 30)
#define MAX_DEPTH 256
#define MAX_OVERLAPPING_UNITS 16
/* Linkers leave the code that they discarded at address 0 or 1. */
#define LAST_DISCARDED_START 1
/* libdw's own mark for "looked for, and missing". With NULL it would open files by itself, unverified. */
#define NO_SHARED_FILE ((Dwarf *)-1) /* NOLINT(performance-no-int-to-ptr) */

struct unit {
    Dwarf_Die die;
    bool is_indexed;
    uint64_t discarded_end;       /* below it, libdw mixes the lines of discarded code with the real ones */
    struct range_index functions; /* to the offsets of their entries */
};

struct debug_info {
    const struct elf_image *image;
    Dwarf *dwarf;
    Dwarf *shared;
    bool is_indexed;
    struct buffer units;
    struct range_index unit_ranges; /* to positions in `units` */
    struct buffer names[CODE_NAME_MAX_LEVELS];
};

bool has_debug_section(const struct elf_image *image, const char *name)
{
    char plain[32], compressed[32];

    (void)snprintf(plain, sizeof(plain), ".debug_%s", name);
    (void)snprintf(compressed, sizeof(compressed), ".zdebug_%s", name);
    return elf_image_section(image, plain, NULL) || elf_image_section(image, compressed, NULL);
}

static uint64_t unpacked_size(const struct elf_image *image, Elf_Scn *section, const char *name,
                              const GElf_Shdr *header)
{
    const uint8_t *content = elf_image_content(image, header);
    GElf_Chdr compression;
    uint64_t size = 0;

    if ((header->sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression))
        return compression.ch_size;
    if (starts_with(name, ".zdebug") && content && header->sh_size >= strlen("ZLIB") + sizeof(size))
        memcpy(&size, content + strlen("ZLIB"), sizeof(size));
    return be64toh(size);
}

/* libdw unpacks every compressed section at once. */
static Dwarf *begin_unless_enormous(const struct elf_image *image)
{
    uint64_t room = MAX_UNPACKED_BYTES;
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    for (const char *name; (name = elf_image_next_section(image, &section, &header));)
        if (__builtin_sub_overflow(room, unpacked_size(image, section, name, &header), &room))
            return NULL;
    Dwarf *dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);

    if (dwarf)
        dwarf_setalt(dwarf, NO_SHARED_FILE);
    return dwarf;
}

int debug_info_open(const struct elf_image *image, const struct elf_image *shared, struct debug_info **out)
{
    AUTO(debug_info_free) struct debug_info *info = calloc(1, sizeof(*info));

    if (!info)
        return -ENOMEM;
    info->image = image;
    info->dwarf = begin_unless_enormous(image);
    if (!info->dwarf)
        return -ENODATA;
    info->shared = shared ? begin_unless_enormous(shared) : NULL;
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    *out = TAKE(info);
    return 0;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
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

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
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
    uint8_t type;

    info->is_indexed = true;
    while (dwarf_get_units(info->dwarf, cursor, &cursor, NULL, &type, &unit.die, NULL) == 0) {
        size_t position = info->units.size / sizeof(unit);

        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        if (buffer_append(&info->units, &unit, sizeof(unit)) < 0)
            break;
        add_ranges(info, &unit, &unit.die, &info->unit_ranges, position);
    }
    range_index_sort(&info->unit_ranges);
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
    int depth = dwarf_child(&unit->die, &path[0]) == 0 ? 0 : -1;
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

static bool find_inner_scope(Dwarf_Die *scope, uint64_t address, Dwarf_Die *out)
{
    for (int end = dwarf_child(scope, out); end == 0; end = dwarf_siblingof(out, out)) {
        int tag = dwarf_tag(out);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
             tag == DW_TAG_catch_block) &&
            dwarf_haspc(out, address) > 0)
            return true;
    }
    return false;
}

static void add_level(struct debug_info *info, Dwarf_Die *function, struct level level, struct levels *out)
{
    level.function = dwarf_function_name(function, &info->names[MIN(out->count, CODE_NAME_MAX_LEVELS - 1)]);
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

static struct level line_at(struct unit *unit, uint64_t address)
{
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    int number;

    if (!line || address <= unit->discarded_end || dwarf_lineno(line, &number) != 0)
        return (struct level){0};
    return (struct level){.file = dwarf_linesrc(line, NULL, NULL), .line = (unsigned)number};
}

static void add_levels(struct debug_info *info, struct unit *unit, Dwarf_Die *function, uint64_t address,
                       struct levels *out)
{
    struct level level = line_at(unit, address);
    Dwarf_Die scopes[MAX_DEPTH] = {*function};
    size_t depth = 0;

    while (depth + 1 < MAX_DEPTH && find_inner_scope(&scopes[depth], address, &scopes[depth + 1]))
        depth++;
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

        if (!unit->is_indexed)
            index_functions(info, unit);
        range = range_index_find(&unit->functions, address);
        if (range && dwarf_offdie(info->dwarf, range->value, &function)) {
            add_levels(info, unit, &function, address, out);
            return;
        }
        if (!line_only.file)
            line_only = line_at(unit, address);
    }
    if (line_only.file)
        levels_add(out, line_only);
}
