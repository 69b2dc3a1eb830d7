/* Indexes .symtab and .dynsym, and chooses among aliases. */
#include "elf_symbols.h"

#include "elf_dynamic.h"
#include "symbols/demangle.h"

#include <limits.h>

#define MAX_UNSIZED_BYTES 4096
#define MAX_ALIASES 4096
#define VERSION_HIDDEN 0x8000

struct symbol_table {
    const struct elf_image *image;
    GElf_Shdr header;
    Elf_Data *entries;
    Elf_Data *versions;
    Elf_Data *names; /* in a file without sections */
};

static const struct elf_symbol *symbol_of(const struct elf_symbols *symbols, const struct range *range)
{
    return (const struct elf_symbol *)symbols->symbols.data + range->value;
}

/* The end of the section of code that holds the symbol, or 0. */
static uint64_t code_section_end(const struct symbol_table *table, const GElf_Sym *entry)
{
    GElf_Shdr section;

    if (entry->st_shndx == SHN_XINDEX || (table->names && entry->st_shndx != SHN_UNDEF))
        return elf_image_is_code(table->image, entry->st_value) ? UINT64_MAX : 0;
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(table->image->elf, entry->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || entry->st_value - section.sh_addr >= section.sh_size)
        return 0;
    return section.sh_addr + section.sh_size;
}

static bool is_obsolete(const struct symbol_table *table, int index, const char *name)
{
    GElf_Versym version;

    if (table->versions)
        return gelf_getversym(table->versions, index, &version) && (version & VERSION_HIDDEN);
    const char *at = strchr(name, '@');

    return at && at[1] != '@';
}

static const char *name_of(const struct symbol_table *table, const GElf_Sym *entry)
{
    if (!table->names)
        return elf_strptr(table->image->elf, table->header.sh_link, entry->st_name);
    if (entry->st_name >= table->names->d_size)
        return NULL;
    const char *name = (const char *)table->names->d_buf + entry->st_name;

    return memchr(name, 0, table->names->d_size - entry->st_name) ? name : NULL;
}

static int add_symbol(struct elf_symbols *symbols, const struct symbol_table *table, int index,
                      const GElf_Sym *entry)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);

    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
        return 0;
    uint64_t section_end = code_section_end(table, entry);
    const char *name = name_of(table, entry);

    if (!section_end || !name || !name[0] || name[0] == '$' || name[0] == '.' ||
        starts_with(name, "__start_"))
        return 0;
    struct elf_symbol symbol = {
        .name = name,
        .start = entry->st_value,
        .binding = GELF_ST_BIND(entry->st_info),
        .is_obsolete = is_obsolete(table, index, name),
        .is_unsized = entry->st_size == 0,
    };
    /* .dynsym leaves most functions out, so the next symbol there says nothing about where this one ends. */
    uint64_t unsized = table->header.sh_type == SHT_SYMTAB ? MAX_UNSIZED_BYTES : 1;
    uint64_t size = MIN(entry->st_size ? entry->st_size : unsized, section_end - symbol.start);
    size_t position = symbols->symbols.size / sizeof(symbol);
    int result = buffer_append(&symbols->symbols, &symbol, sizeof(symbol));

    return result < 0 ? result
                      : range_index_add(&symbols->ranges, symbol.start, symbol.start + size, position);
}

static void add_table(struct elf_symbols *symbols, const struct symbol_table *table)
{
    GElf_Sym entry;

    for (int i = 1; i < INT_MAX && gelf_getsym(table->entries, i, &entry); i++)
        if (add_symbol(symbols, table, i, &entry) < 0)
            return;
}

static void add_dynamic_segment(struct elf_symbols *symbols, const struct elf_image *image)
{
    size_t count = elf_dynamic_symbol_count(image);
    struct symbol_table table = {
        .image = image,
        .entries = elf_dynamic_table(image, elf_dynamic_value(image, DT_SYMTAB),
                                     gelf_fsize(image->elf, ELF_T_SYM, count, EV_CURRENT), ELF_T_SYM),
        .versions = elf_dynamic_table(image, elf_dynamic_value(image, DT_VERSYM), count * sizeof(GElf_Versym),
                                      ELF_T_HALF),
        .names = elf_dynamic_table(image, elf_dynamic_value(image, DT_STRTAB),
                                   elf_dynamic_value(image, DT_STRSZ), ELF_T_BYTE),
    };

    if (table.names)
        add_table(symbols, &table);
}

static void add_image(struct elf_symbols *symbols, const struct elf_image *image)
{
    struct symbol_table table = {.image = image};
    Elf_Scn *section = NULL;

    if (!elf_image_has_sections(image))
        add_dynamic_segment(symbols, image);
    while (elf_image_next_section(image, &section, &table.header)) {
        if (table.header.sh_type != SHT_SYMTAB && table.header.sh_type != SHT_DYNSYM)
            continue;
        table.entries = elf_getdata(section, NULL);
        table.versions = NULL;
        if (table.header.sh_type == SHT_DYNSYM)
            table.versions = elf_getdata(elf_image_section(image, ".gnu.version", NULL), NULL);
        add_table(symbols, &table);
    }
}

/* A symbol without a size ends at the next one, and is only a label if it lies in one that has a size. */
static void bound_unsized(struct elf_symbols *symbols)
{
    size_t count = range_index_count(&symbols->ranges), next = 0;
    uint64_t sized_reach = 0;

    for (size_t i = 0; i < count; i++) {
        struct range *range = range_index_at(&symbols->ranges, i);

        for (; next < count && range_index_at(&symbols->ranges, next)->start <= range->start; next++)
            if (!symbol_of(symbols, range_index_at(&symbols->ranges, next))->is_unsized)
                sized_reach = MAX(sized_reach, range_index_at(&symbols->ranges, next)->end);
        if (!symbol_of(symbols, range)->is_unsized)
            continue;
        if (sized_reach > range->start)
            range->end = range->start;
        else if (next < count)
            range->end = MIN(range->end, range_index_at(&symbols->ranges, next)->start);
    }
}

void elf_symbols_load(struct elf_symbols *symbols, struct elf_image *const *images, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (images[i])
            add_image(symbols, images[i]);
    range_index_sort(&symbols->ranges);
    bound_unsized(symbols);
}

void elf_symbols_release(struct elf_symbols *symbols)
{
    range_index_release(&symbols->ranges);
    buffer_release(&symbols->symbols);
}

static bool is_better_alias(const struct elf_symbol *a, const struct elf_symbol *b)
{
    const size_t costs[][2] = {
        {a->binding == STB_LOCAL, b->binding == STB_LOCAL}, {a->is_obsolete, b->is_obsolete},
        {strspn(a->name, "_"), strspn(b->name, "_")},       {a->binding == STB_WEAK, b->binding == STB_WEAK},
        {strcspn(a->name, "@"), strcspn(b->name, "@")},
    };

    for (size_t i = 0; i < ARRAY_SIZE(costs); i++)
        if (costs[i][0] != costs[i][1])
            return costs[i][0] < costs[i][1];
    return strcmp(a->name, b->name) < 0;
}

/* Whether `symbol` is `name`, perhaps with a version or a clone's suffix. */
static bool has_name(const struct elf_symbol *symbol, const char *name)
{
    return starts_with(symbol->name, name) && strchr("@.", symbol->name[strlen(name)]);
}

/* A C library implements `malloc` as `__libc_malloc`, and `puts` as `_IO_puts`. */
static bool is_public_alias(const struct elf_symbol *alias, const struct elf_symbol *own)
{
    if (is_mangled(own->name))
        return false;
    return starts_with(own->name, "__") || (alias->binding == STB_WEAK && own->binding == STB_LOCAL) ||
           memmem(own->name, strlen(own->name), alias->name, strcspn(alias->name, "@"));
}

const struct elf_symbol *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address,
                                          const char *described)
{
    struct range_search search = range_index_search(&symbols->ranges, address);
    const struct elf_symbol *best = NULL, *own = NULL;

    for (unsigned i = 0; i < MAX_ALIASES; i++) {
        const struct range *range = range_search_next(&search);

        if (!range || (best && range->start != best->start))
            break;
        const struct elf_symbol *symbol = symbol_of(symbols, range);
        if (!best || is_better_alias(symbol, best))
            best = symbol;
        if (described && has_name(symbol, described))
            own = symbol;
    }
    return own && !is_public_alias(best, own) ? own : best;
}
