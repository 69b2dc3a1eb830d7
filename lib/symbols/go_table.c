/* Reads pclntab, in its 64-bit little-endian form. The layouts are those of Go's runtime/symtab.go. */
#include "go_table.h"

#include "elf_dynamic.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_INLINE_DEPTH 256
#define FLAG_WRITES_SP 2
#define INLINE_INDEX_TABLE 2
#define INLINE_TREE_DATA 3

enum header_word {
    HEADER_COUNT = 1,
    HEADER_TEXT = 3,
    HEADER_NAMES,
    HEADER_UNITS,
    HEADER_FILES,
    HEADER_VALUES,
    HEADER_FUNCTIONS
};
enum module_word {
    MODULE_TEXT = 22,
    MODULE_DATA_1_18 = 38,
    MODULE_DATA_1_20 = 40
};
enum function_field {
    FIELD_NAME = 4,
    FIELD_SP = 16,
    FIELD_FILE = 20,
    FIELD_LINE = 24,
    FIELD_TABLE_COUNT = 28,
    FIELD_UNIT = 32,
    FIELD_END_1_18 = 40,
    FIELD_END_1_20 = 44
};

struct function {
    const struct go_table *table;
    struct go_bytes record;
    uint64_t entry;
    size_t fixed_size; /* ends with the flags, a spare byte and the count of data; offsets follow */
};

static struct go_bytes bytes_from(struct go_bytes bytes, uint64_t offset)
{
    if (offset >= bytes.size)
        return (struct go_bytes){0};
    return (struct go_bytes){bytes.data + offset, bytes.size - offset};
}

/* Reads 0 beyond the end. */
static uint64_t number_at(struct go_bytes bytes, uint64_t offset, size_t size)
{
    uint64_t value = 0;

    bytes = bytes_from(bytes, offset);
    if (bytes.size >= size)
        memcpy(&value, bytes.data, size);
    return value;
}

static uint32_t u32_at(struct go_bytes bytes, uint64_t offset)
{
    return (uint32_t)number_at(bytes, offset, sizeof(uint32_t));
}

static uint64_t word_at(struct go_bytes bytes, uint64_t index)
{
    return number_at(bytes, index * sizeof(uint64_t), sizeof(uint64_t));
}

static const char *string_at(struct go_bytes bytes, uint64_t offset)
{
    bytes = bytes_from(bytes, offset);
    return bytes.size && bytes.data[0] && memchr(bytes.data, 0, bytes.size) ? (const char *)bytes.data : NULL;
}

static struct go_bytes bytes_at(const struct elf_image *image, uint64_t address)
{
    struct go_bytes bytes;

    bytes.data = elf_image_at(image, address, &bytes.size);
    return bytes;
}

static bool is_header(struct go_bytes bytes)
{
    uint32_t magic = u32_at(bytes, 0);

    return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && number_at(bytes, 4, 2) == 0 &&
           number_at(bytes, 7, 1) == sizeof(uint64_t) && word_at(bytes, HEADER_COUNT) > 0 &&
           word_at(bytes, HEADER_COUNT) < bytes.size / 8 && word_at(bytes, HEADER_FUNCTIONS) < bytes.size;
}

static uint64_t search_header(const struct elf_image *image, uint64_t start, uint64_t size)
{
    struct go_bytes bytes = bytes_at(image, start);

    for (uint64_t at = (0 - start) % sizeof(uint64_t); at < MIN(size, bytes.size); at += sizeof(uint64_t))
        if (is_header(bytes_from(bytes, at)))
            return start + at;
    return 0;
}

/* An external linker merges the table into .data.rel.ro. */
static uint64_t find_header(const struct elf_image *image)
{
    GElf_Shdr section;
    uint64_t found = 0;

    if (elf_image_section(image, ".gopclntab", &section) ||
        elf_image_section(image, ".data.rel.ro.gopclntab", &section))
        return section.sh_addr;
    if (elf_image_section(image, ".go.buildinfo", NULL) && elf_image_section(image, ".data.rel.ro", &section))
        return search_header(image, section.sh_addr, section.sh_size);
    for (unsigned i = 0; !elf_image_has_sections(image) && !found && i < image->segment_count; i++)
        found = search_header(image, image->segments[i].p_vaddr, image->segments[i].p_filesz);
    return found;
}

static uint64_t pointer_at(const struct elf_image *image, uint64_t address, uint64_t index)
{
    return elf_pointer_at(image, address + index * sizeof(uint64_t));
}

void go_table_load(struct go_table *table, const struct elf_image *image)
{
    uint64_t address = find_header(image);
    struct go_bytes header = bytes_at(image, address);

    *table = (struct go_table){0};
    if (!address || !is_header(header))
        return;
    /* The runtime's moduledata starts with pointers to the table and to its names. */
    uint64_t module = elf_find_pointer_pair(image, address, address + word_at(header, HEADER_NAMES));

    table->is_1_20 = u32_at(header, 0) == MAGIC_1_20;
    table->quantum = (unsigned)number_at(header, 6, 1);
    table->text = module ? pointer_at(image, module, MODULE_TEXT) : pointer_at(image, address, HEADER_TEXT);
    table->function_count = table->text ? word_at(header, HEADER_COUNT) : 0;
    table->names = bytes_from(header, word_at(header, HEADER_NAMES));
    table->units = bytes_from(header, word_at(header, HEADER_UNITS));
    table->files = bytes_from(header, word_at(header, HEADER_FILES));
    table->values = bytes_from(header, word_at(header, HEADER_VALUES));
    table->functions = bytes_from(header, word_at(header, HEADER_FUNCTIONS));
    if (module)
        table->function_data =
            bytes_at(image, pointer_at(image, module, table->is_1_20 ? MODULE_DATA_1_20 : MODULE_DATA_1_18));
}

static uint32_t take_varint(struct go_bytes *bytes)
{
    uint32_t value = 0;

    for (unsigned shift = 0; shift < 32 && bytes->size > 0; shift += 7) {
        uint8_t byte = bytes->data[0];

        *bytes = bytes_from(*bytes, 1);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

/* Runs the table of value and address steps that `field` refers to. -1 where it has no value. */
static int32_t value_at(const struct function *function, size_t field, uint64_t address)
{
    uint32_t offset = u32_at(function->record, field), value = UINT32_MAX;
    struct go_bytes steps = bytes_from(function->table->values, offset);

    for (uint64_t at = function->entry; offset && steps.size > 0;) {
        uint32_t zigzag = take_varint(&steps);

        if (zigzag == 0 && at != function->entry)
            break;
        value += (zigzag >> 1) ^ (0 - (zigzag & 1));
        at += (uint64_t)take_varint(&steps) * function->table->quantum;
        if (address < at)
            return (int32_t)value;
    }
    return -1;
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *out)
{
    uint64_t low = 0, high = table->function_count, offset = address - table->text;

    if (!high || offset < u32_at(table->functions, 0) || offset >= u32_at(table->functions, high * 8))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;

        if (u32_at(table->functions, middle * 8) <= offset)
            low = middle;
        else
            high = middle;
    }
    *out = (struct function){
        .table = table,
        .record = bytes_from(table->functions, u32_at(table->functions, low * 8 + 4)),
        .entry = table->text + u32_at(table->functions, low * 8),
        .fixed_size = table->is_1_20 ? FIELD_END_1_20 : FIELD_END_1_18,
    };
    /* Padding, and C code between Go's functions, has no frame size. */
    return value_at(out, FIELD_SP, address) >= 0;
}

static struct level level_at(const struct function *function, uint64_t address, uint32_t name)
{
    const struct go_table *table = function->table;
    int32_t file = value_at(function, FIELD_FILE, address), line = value_at(function, FIELD_LINE, address);
    struct level level = {.function = string_at(table->names, name)};

    if (file >= 0 && line > 0) {
        uint64_t slot = (uint64_t)u32_at(function->record, FIELD_UNIT) + (uint32_t)file;

        level.file = string_at(table->files, u32_at(table->units, slot * 4));
        level.line = (unsigned)line;
    }
    return level;
}

static struct go_bytes inline_tree(const struct function *function)
{
    uint64_t table_count = u32_at(function->record, FIELD_TABLE_COUNT);

    if (number_at(function->record, function->fixed_size - 1, 1) <= INLINE_TREE_DATA)
        return (struct go_bytes){0};
    return bytes_from(function->table->function_data,
                      u32_at(function->record, function->fixed_size + (table_count + INLINE_TREE_DATA) * 4));
}

static int32_t inline_index(const struct function *function, uint64_t address)
{
    if (u32_at(function->record, FIELD_TABLE_COUNT) <= INLINE_INDEX_TABLE)
        return -1;
    return value_at(function, function->fixed_size + INLINE_INDEX_TABLE * sizeof(uint32_t), address);
}

bool go_table_name(const struct go_table *table, uint64_t address, struct levels *out)
{
    const size_t call_size = table->is_1_20 ? 16 : 20, name_field = table->is_1_20 ? 4 : 12;
    struct function function;

    if (!find_function(table, address, &function))
        return false;
    struct go_bytes tree = inline_tree(&function);
    int32_t index = inline_index(&function, address);

    for (unsigned depth = 0; index >= 0 && tree.size > 0 && depth < MAX_INLINE_DEPTH; depth++) {
        struct go_bytes call = bytes_from(tree, (uint64_t)index * call_size);

        levels_add(out, level_at(&function, address, u32_at(call, name_field)));
        address = function.entry + u32_at(call, name_field + 4);
        index = inline_index(&function, address);
    }
    struct level outermost = level_at(&function, address, u32_at(function.record, FIELD_NAME));

    if (index >= 0) /* the line is that of an inlined function whose name could not be found */
        outermost.file = NULL;
    levels_add(out, outermost);
    return true;
}

bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *out)
{
    struct function function;

    if (!find_function(table, address, &function))
        return false;
    const char *name = string_at(table->names, u32_at(function.record, FIELD_NAME));

    *out = (struct go_frame){
        .function = name ? name : "",
        .size = value_at(&function, FIELD_SP, address),
        .switches_stack = number_at(function.record, function.fixed_size - 3, 1) & FLAG_WRITES_SP,
    };
    return true;
}
