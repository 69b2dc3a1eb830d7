/* Finds PLT sections, and where their stubs lead by the relocations of their GOT slots. */
#include "machine.h"

#include <limits.h>

const uint8_t *plt_section_at(const struct elf_image *image, uint64_t address, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;

    for (const char *name; (name = elf_image_next_section(image, &section, header));)
        if (header->sh_flags & SHF_EXECINSTR && address - header->sh_addr < header->sh_size)
            return starts_with(name, ".plt") || streq(name, ".iplt") ? elf_image_content(image, header)
                                                                     : NULL;
    return NULL;
}

static void index_slots(struct machine_code *code)
{
    const struct architecture *architecture = architecture_of(code->image);
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    code->has_slots = true;
    while (elf_image_next_section(code->image, &section, &header)) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
        GElf_Rela entry;

        for (int i = 0; i < INT_MAX && gelf_getrela(data, i, &entry); i++) {
            uint64_t type = GELF_R_TYPE(entry.r_info);

            if (type == architecture->relocations.jump_slot ||
                type == architecture->relocations.global_data || type == architecture->relocations.indirect)
                (void)range_index_add(&code->slots, entry.r_offset, entry.r_offset + 1,
                                      (uint64_t)elf_ndxscn(section) << 32 | (unsigned)i);
        }
    }
    range_index_sort(&code->slots);
}

static struct plt_target relocation_target(const struct elf_image *image, Elf_Scn *relocations, int index)
{
    GElf_Shdr header, symbols_header;
    GElf_Rela entry;
    GElf_Sym symbol;

    if (!gelf_getshdr(relocations, &header) || !gelf_getrela(elf_getdata(relocations, NULL), index, &entry))
        return (struct plt_target){0};
    if (GELF_R_TYPE(entry.r_info) == architecture_of(image)->relocations.indirect)
        return (struct plt_target){.resolver = (uint64_t)entry.r_addend};
    Elf_Scn *symbols = elf_getscn(image->elf, header.sh_link);

    if (!gelf_getshdr(symbols, &symbols_header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
        return (struct plt_target){0};
    const char *name = elf_strptr(image->elf, symbols_header.sh_link, symbol.st_name);

    return (struct plt_target){.name = name && name[0] ? name : NULL};
}

struct plt_target plt_target_of_slot(struct machine_code *code, uint64_t slot)
{
    if (!code->has_slots)
        index_slots(code);
    const struct range *found = range_index_find(&code->slots, slot);

    if (!found)
        return (struct plt_target){0};
    return relocation_target(code->image, elf_getscn(code->image->elf, found->value >> 32),
                             (int)(uint32_t)found->value);
}

struct plt_target plt_target_of_number(const struct machine_code *code, int number)
{
    return relocation_target(code->image, elf_image_section(code->image, ".rela.plt", NULL), number);
}
