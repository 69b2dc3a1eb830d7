#include "dwarf_package.h"

#include "base/text.h"
#include "dwarf_open.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

#define DEBUG_SUFFIX ".debug"
#define MAX_COLUMNS 16

/*
 * The index starts with this. Then come a hash table of the units' IDs, the row for each of its slots, the
 * section of each column, a table of offsets and a table of sizes.
 */
struct index_header {
    uint16_t version; /* 5, or 2 for DWARF 4 */
    uint16_t padding;
    uint32_t column_count, row_count, slot_count;
};

struct unit_index {
    struct index_header header;
    const uint8_t *ids, *rows, *sections, *offsets, *sizes;
};

struct dwarf_package {
    struct elf_image *image;
    struct unit_index index;
    /*
     * libdw gets the same descriptors from libelf, so it sees only the part that they are set to. From 0.189
     * on it takes the raw one.
     */
    struct {
        Elf_Data *part, *raw_part; /* NULL for a section that names do not need */
        Elf_Data whole;
    } columns[MAX_COLUMNS];
};

static uint64_t number_in(const uint8_t *table, size_t index, size_t size)
{
    uint64_t number = 0;

    memcpy(&number, table + index * size, size);
    return number;
}

static bool read_index(const struct elf_image *package, struct unit_index *out)
{
    const Elf_Data *data = elf_getdata(dwarf_section(package, "cu_index"), NULL);
    const struct index_header *header = &out->header;

    if (!data || !data->d_buf || data->d_size < sizeof(*header))
        return false;
    memcpy(&out->header, data->d_buf, sizeof(*header));

    size_t slots = header->slot_count, row_size = header->column_count * sizeof(uint32_t);
    if ((header->version != 2 && header->version != 5) || header->column_count > MAX_COLUMNS ||
        data->d_size - sizeof(*header) <
            slots * (sizeof(uint64_t) + sizeof(uint32_t)) + (1 + 2 * (size_t)header->row_count) * row_size)
        return false;
    out->ids = (const uint8_t *)data->d_buf + sizeof(*header);
    out->rows = out->ids + slots * sizeof(uint64_t);
    out->sections = out->rows + slots * sizeof(uint32_t);
    out->offsets = out->sections + row_size;
    out->sizes = out->offsets + header->row_count * row_size;
    return true;
}

/* Counted from 1; 0 if the unit is not there. */
static size_t find_row(const struct unit_index *index, uint64_t id)
{
    uint64_t mask = index->header.slot_count - 1, step = (id >> 32 & mask) | 1;

    for (uint64_t tried = 0; tried < index->header.slot_count; tried++) {
        uint64_t slot = (id + tried * step) & mask, row = number_in(index->rows, slot, sizeof(uint32_t));

        if (!row || number_in(index->ids, slot, sizeof(id)) == id)
            return row <= index->header.row_count ? row : 0;
    }
    return 0;
}

/* The sections that names need. */
static const char *section_name(const struct unit_index *index, size_t column)
{
    switch (number_in(index->sections, column, sizeof(uint32_t))) {
    case DW_SECT_INFO:
        return "info.dwo";
    case DW_SECT_ABBREV:
        return "abbrev.dwo";
    case DW_SECT_STR_OFFSETS:
        return "str_offsets.dwo";
    case DW_SECT_RNGLISTS:
        return index->header.version == 5 ? "rnglists.dwo" : NULL;
    default:
        return NULL;
    }
}

/*
 * With an index in sight, libdw would not take the file for a .dwo. It would read all units' types with one
 * unit's abbreviations. False if a section is compressed: unpacking it would undo the choice of a part.
 */
static bool hide_sections(const struct elf_image *image)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    for (const char *name; (name = elf_image_next_section(image, &section, &header));) {
        if (header.sh_flags & SHF_COMPRESSED || starts_with(name, ".zdebug"))
            return false;
        if (ends_with(name, "_index") || streq(name, ".debug_types.dwo")) {
            header.sh_name = 0;
            gelf_update_shdr(section, &header);
        }
    }
    return true;
}

static struct dwarf_package *open_beside(const char *path, size_t length, struct debug_opener opener)
{
    AUTO(dwarf_package_free) struct dwarf_package *package = calloc(1, sizeof(*package));
    char package_path[PATH_MAX];

    (void)snprintf(package_path, sizeof(package_path), "%.*s.dwp", (int)length, path);
    int fd = package && opener.open && path[0] == '/' ? opener.open(opener.context, package_path) : -1;
    if (fd < 0 || elf_image_open(fd, &package->image) < 0 || !read_index(package->image, &package->index) ||
        !hide_sections(package->image))
        return NULL;
    for (size_t i = 0; i < package->index.header.column_count; i++) {
        const char *name = section_name(&package->index, i);
        Elf_Scn *section = name ? dwarf_section(package->image, name) : NULL;
        Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);

        if (data && data->d_buf && raw) {
            package->columns[i].part = data;
            package->columns[i].raw_part = raw;
            package->columns[i].whole = *data;
        }
    }
    return TAKE(package);
}

struct dwarf_package *dwarf_package_open(const char *path, struct debug_opener opener)
{
    struct dwarf_package *package = open_beside(path, strlen(path), opener);

    if (!package && ends_with(path, DEBUG_SUFFIX))
        return open_beside(path, strlen(path) - strlen(DEBUG_SUFFIX), opener);
    return package;
}

void dwarf_package_free(struct dwarf_package *package)
{
    if (package)
        elf_image_free(package->image);
    free(package);
}

struct elf_image *dwarf_package_select(struct dwarf_package *package, uint64_t id)
{
    const struct unit_index *index = &package->index;
    size_t row = find_row(index, id);

    for (size_t i = 0; row && i < index->header.column_count; i++) {
        size_t cell = (row - 1) * index->header.column_count + i;
        size_t offset = number_in(index->offsets, cell, sizeof(uint32_t));
        size_t size = number_in(index->sizes, cell, sizeof(uint32_t));

        if (!package->columns[i].part)
            continue;
        if (offset + size > package->columns[i].whole.d_size)
            return NULL;
        package->columns[i].part->d_buf = (uint8_t *)package->columns[i].whole.d_buf + offset;
        package->columns[i].part->d_size = size;
        *package->columns[i].raw_part = *package->columns[i].part;
    }
    return row ? package->image : NULL;
}

bool dwarf_package_is_intact(struct dwarf_package *package)
{
    return elf_image_is_intact(package->image);
}
