/* Names and unwinds the x86-64 PLT stubs of ld.bfd, gold, lld and mold. */
#include "x86.h"

#include <limits.h>

#define STUB_SIZE 16
#define SHORT_STUB_SIZE 8

struct stub {
    uint64_t start;
    uint64_t end;
    bool is_first;
};

static bool find_stub(const struct elf_image *image, uint64_t address, struct stub *out)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    for (const char *name; (name = elf_image_next_section(image, &section, &header));) {
        if (!(header.sh_flags & SHF_EXECINSTR) || address - header.sh_addr >= header.sh_size)
            continue;
        const uint8_t *bytes = elf_image_content(image, &header);

        if (!bytes || header.sh_size < SHORT_STUB_SIZE ||
            !(starts_with(name, ".plt") || streq(name, ".iplt")))
            return false;
        /* A stub that is only a jump and padding. */
        bool is_short = bytes[0] == 0xff && bytes[1] == 0x25 && bytes[6] != 0x68;
        uint64_t size = is_short ? SHORT_STUB_SIZE : STUB_SIZE;

        out->start = address - (address - header.sh_addr) % size;
        out->end = out->start + size;
        out->is_first = out->start == header.sh_addr;
        return true;
    }
    return false;
}

static void index_slots(struct x86_code *code)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    code->has_slots = true;
    while (elf_image_next_section(code->image, &section, &header)) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
        GElf_Rela entry;

        for (int i = 0; i < INT_MAX && gelf_getrela(data, i, &entry); i++) {
            uint64_t type = GELF_R_TYPE(entry.r_info);

            if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_IRELATIVE)
                (void)range_index_add(&code->slots, entry.r_offset, entry.r_offset + 1,
                                      (uint64_t)elf_ndxscn(section) << 32 | (unsigned)i);
        }
    }
    range_index_sort(&code->slots);
}

static bool relocation_target(Elf *elf, Elf_Scn *relocations, int index, struct plt_target *out)
{
    GElf_Shdr header, symbols_header;
    GElf_Rela entry;
    GElf_Sym symbol;

    if (!gelf_getshdr(relocations, &header) || !gelf_getrela(elf_getdata(relocations, NULL), index, &entry))
        return false;
    if (GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE) {
        *out = (struct plt_target){.resolver = (uint64_t)entry.r_addend};
        return true;
    }
    Elf_Scn *symbols = elf_getscn(elf, header.sh_link);

    if (!gelf_getshdr(symbols, &symbols_header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
        return false;
    *out = (struct plt_target){.name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name)};
    return out->name && out->name[0];
}

static bool slot_target(struct x86_code *code, uint64_t slot, struct plt_target *out)
{
    Elf *elf = code->image->elf;

    if (!code->has_slots)
        index_slots(code);
    const struct range *found = range_index_find(&code->slots, slot);

    return found &&
           relocation_target(elf, elf_getscn(elf, found->value >> 32), (int)(uint32_t)found->value, out);
}

bool x86_plt_target(struct x86_code *code, uint64_t address, struct plt_target *out)
{
    const cs_insn *instruction;
    struct stub stub;

    if (!x86_can_unwind(code->image) || !find_stub(code->image, address, &stub))
        return false;
    *out = (struct plt_target){0};
    for (uint64_t at = stub.start; at < stub.end && (instruction = x86_decode(code, at));) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[0];

        at += instruction->size;
        if (instruction->id == X86_INS_JMP && operand->type == X86_OP_MEM &&
            operand->mem.base == X86_REG_RIP) {
            slot_target(code, at + (uint64_t)operand->mem.disp, out);
            break;
        }
        /* With indirect branch tracking, the lazy half of a stub has only its relocation's number. */
        if (instruction->id == X86_INS_PUSH && operand->type == X86_OP_IMM) {
            relocation_target(code->image->elf, elf_image_section(code->image, ".rela.plt", NULL),
                              (int)operand->imm, out);
            break;
        }
    }
    return true;
}

bool x86_plt_rule(struct x86_code *code, uint64_t ip, struct unwind_rule *out)
{
    struct stub stub;
    int32_t pushed = 0;

    if (!find_stub(code->image, ip, &stub))
        return false;
    const cs_insn *instruction = x86_decode(code, stub.start);

    /* A header that starts with a push is entered with the relocation's number on the stack. */
    if (stub.is_first && instruction && instruction->id == X86_INS_PUSH &&
        instruction->detail->x86.operands[0].type == X86_OP_MEM)
        pushed = X86_WORD;
    for (uint64_t at = stub.start; at < ip && (instruction = x86_decode(code, at)); at += instruction->size)
        if (instruction->id == X86_INS_PUSH)
            pushed += X86_WORD;
    *out = x86_plain_rule(pushed);
    return true;
}
