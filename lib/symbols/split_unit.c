#include "split_unit.h"

#include "base/text.h"
#include "dwarf_open.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

#define MAX_FILE_BYTES ((size_t)256 << 20)
#define RANGE_LISTS_HEADER_SIZE 12
#define NO_MORE PTRDIFF_MAX

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
};

struct split_unit {
    const struct elf_image *image;
    struct elf_image *own_file; /* NULL for a unit in a package */
    Dwarf *dwarf;
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t address_size;
    Dwarf_Addr base;
    struct cursor entries;   /* the bytes of its tree */
    struct cursor addresses; /* the skeleton's part of .debug_addr */
    struct cursor ranges;    /* DWARF 5 has them in the .dwo, and DWARF 4 in the program */
};

static struct cursor skip(struct cursor cursor, uint64_t size)
{
    return size < (size_t)(cursor.end - cursor.at) ? (struct cursor){cursor.at + size, cursor.end}
                                                   : (struct cursor){0};
}

/* Reads 0 beyond the end. */
static uint64_t take_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;

    if (cursor->at && (size_t)(cursor->end - cursor->at) >= size)
        memcpy(&value, cursor->at, size);
    *cursor = skip(*cursor, size);
    return value;
}

static uint64_t take_uleb(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;

    for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
        byte = take_number(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* libdw has unpacked any compressed section by now. */
static struct cursor section_bytes(const struct elf_image *image, const char *name)
{
    Elf_Data *data = elf_getdata(dwarf_section(image, name), NULL);

    return data && data->d_buf ? (struct cursor){data->d_buf, (const uint8_t *)data->d_buf + data->d_size}
                               : (struct cursor){0};
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/* A copy, so that a program of many units holds no file open for each. */
static struct elf_image *read_file(struct debug_opener opener, const char *path)
{
    AUTO_CLOSE int fd = opener.open && path[0] == '/' ? opener.open(opener.context, path) : -1;
    struct elf_image *image = NULL;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size <= 0 || (size_t)status.st_size > MAX_FILE_BYTES)
        return NULL;
    AUTO_FREE void *bytes = malloc((size_t)status.st_size);
    if (!bytes || pread(fd, bytes, (size_t)status.st_size, 0) != status.st_size)
        return NULL;
    return elf_image_from_memory(TAKE(bytes), (size_t)status.st_size, &image) == 0 ? image : NULL;
}

/* `image` may be NULL. */
static struct split_unit *open_unit(struct elf_image *image, uint64_t id)
{
    AUTO(split_unit_free) struct split_unit *unit = calloc(1, sizeof(*unit));
    uint64_t found_id = 0;
    uint8_t type = 0;

    if (!unit)
        return NULL;
    unit->image = image;
    unit->dwarf = image ? dwarf_open(image) : NULL;
    for (Dwarf_CU *cursor = NULL; unit->dwarf && dwarf_get_units(unit->dwarf, cursor, &cursor, &unit->version,
                                                                 &type, &unit->root, NULL) == 0;)
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(cursor, NULL, NULL, NULL, NULL, &found_id, &unit->address_size, NULL) == 0 &&
            found_id == id && unit->address_size <= sizeof(Dwarf_Addr))
            return TAKE(unit);
    return NULL;
}

static struct split_unit *open_file(struct debug_opener opener, const char *path, uint64_t id)
{
    AUTO(elf_image_free) struct elf_image *file = read_file(opener, path);
    struct split_unit *unit = open_unit(file, id);

    if (unit)
        unit->own_file = TAKE(file);
    return unit;
}

/* In the package, where the compiler wrote it, or moved along with the program. */
static struct split_unit *find_unit(Dwarf_Die *skeleton, struct dwarf_package *package, const char *program,
                                    struct debug_opener opener)
{
    const char *name = text_of(skeleton, DW_AT_dwo_name) ?: text_of(skeleton, DW_AT_GNU_dwo_name);
    const char *built_in = text_of(skeleton, DW_AT_comp_dir) ?: "";
    int folder_length = (int)(path_basename(program) - program);
    char paths[3][PATH_MAX];
    uint64_t id = 0;

    if (!name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return NULL;
    (void)snprintf(paths[0], PATH_MAX, "%s%s%s", *name == '/' ? "" : built_in, *name == '/' ? "" : "/", name);
    (void)snprintf(paths[1], PATH_MAX, "%.*s%s", folder_length, program, name);
    (void)snprintf(paths[2], PATH_MAX, "%.*s%s", folder_length, program, path_basename(name));

    struct split_unit *unit = package ? open_unit(dwarf_package_select(package, id), id) : NULL;
    for (size_t i = 0; i < ARRAY_SIZE(paths) && !unit; i++)
        if (i == 0 || !streq(paths[i], paths[i - 1]))
            unit = open_file(opener, paths[i], id);
    return unit;
}

struct split_unit *split_unit_open(const struct elf_image *image, struct dwarf_package *package,
                                   Dwarf_Die *skeleton, const char *path, struct debug_opener opener)
{
    struct split_unit *unit = find_unit(skeleton, package, path, opener);

    if (!unit)
        return NULL;
    (void)dwarf_lowpc(skeleton, &unit->base);
    unit->entries = section_bytes(unit->image, "info.dwo");
    unit->addresses = skip(section_bytes(image, "addr"),
                           number_of(skeleton, DW_AT_addr_base) ?: number_of(skeleton, DW_AT_GNU_addr_base));
    unit->ranges = unit->version >= 5
                       ? section_bytes(unit->image, "rnglists.dwo")
                       : skip(section_bytes(image, "ranges"), number_of(skeleton, DW_AT_GNU_ranges_base));
    return unit;
}

void split_unit_free(struct split_unit *unit)
{
    if (!unit)
        return;
    dwarf_end(unit->dwarf);
    elf_image_free(unit->own_file);
    free(unit);
}

Dwarf_Die *split_unit_root(struct split_unit *unit)
{
    return &unit->root;
}

size_t split_unit_size(const struct split_unit *unit)
{
    return unit->own_file ? unit->own_file->size : 0;
}

/* The index or offset as it is stored. libdw would try to resolve it. */
static uint64_t stored_value(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    struct cursor cursor = skip(unit->entries, (uintptr_t)attribute->valp - (uintptr_t)unit->entries.at);

    if (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4)
        return take_number(&cursor, attribute->form - DW_FORM_addrx1 + 1);
    return attribute->form == DW_FORM_sec_offset ? take_number(&cursor, 4) : take_uleb(&cursor);
}

static Dwarf_Addr address_at(const struct split_unit *unit, uint64_t index)
{
    struct cursor cursor = skip(unit->addresses, index * unit->address_size);

    return take_number(&cursor, unit->address_size);
}

/* False at the end of the list. An entry that only sets the base gives an empty range. */
static bool take_range_5(const struct split_unit *unit, struct cursor *list, Dwarf_Addr *base,
                         Dwarf_Addr range[2])
{
    switch (take_number(list, 1)) {
    case DW_RLE_base_addressx:
        *base = address_at(unit, take_uleb(list));
        return true;
    case DW_RLE_startx_endx:
        range[0] = address_at(unit, take_uleb(list));
        range[1] = address_at(unit, take_uleb(list));
        return true;
    case DW_RLE_startx_length:
        range[0] = address_at(unit, take_uleb(list));
        range[1] = range[0] + take_uleb(list);
        return true;
    case DW_RLE_offset_pair:
        range[0] = *base + take_uleb(list);
        range[1] = *base + take_uleb(list);
        return true;
    default: /* The other kinds need relocations, which a .dwo cannot have. */
        return false;
    }
}

static bool take_range_4(const struct split_unit *unit, struct cursor *list, Dwarf_Addr *base,
                         Dwarf_Addr range[2])
{
    uint64_t start = take_number(list, unit->address_size), end = take_number(list, unit->address_size);

    if (start == (unit->address_size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX)) {
        *base = end;
    } else {
        range[0] = *base + start;
        range[1] = *base + end;
    }
    return start || end;
}

static struct cursor range_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    if (attribute->form != DW_FORM_rnglistx)
        return skip(unit->ranges, stored_value(unit, attribute));
    struct cursor offsets = skip(unit->ranges, RANGE_LISTS_HEADER_SIZE);
    struct cursor slot = skip(offsets, stored_value(unit, attribute) * 4);

    return slot.at ? skip(offsets, take_number(&slot, 4)) : slot;
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
                            Dwarf_Addr *start, Dwarf_Addr *end)
{
    Dwarf_Attribute attribute;

    if (at == 0 && dwarf_hasattr(die, DW_AT_high_pc) && dwarf_attr(die, DW_AT_low_pc, &attribute)) {
        *start = address_at(unit, stored_value(unit, &attribute));
        *end = *start + number_of(die, DW_AT_high_pc);
        return NO_MORE;
    }
    if (at == NO_MORE || !dwarf_attr(die, DW_AT_ranges, &attribute))
        return 0;
    struct cursor list = at ? skip(unit->ranges, (uint64_t)at) : range_list(unit, &attribute);

    *base = at ? *base : unit->base;
    for (Dwarf_Addr range[2] = {0};
         (unit->version >= 5 ? take_range_5 : take_range_4)(unit, &list, base, range);) {
        if (range[0] == range[1])
            continue;
        *start = range[0];
        *end = range[1];
        return list.at ? list.at - unit->ranges.at : NO_MORE;
    }
    return 0;
}
