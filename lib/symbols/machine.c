/* Decodes instructions with Capstone, and recognises entry points. */
#include "machine.h"

#include "elf_dynamic.h"

#define MAX_ENTRY_BYTES 256

const struct architecture *architecture_of(const struct elf_image *image)
{
    const GElf_Ehdr *header = &image->header;

    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    if (header->e_machine == EM_AARCH64)
        return &arm64_architecture;
    return header->e_machine == EM_X86_64 ? &x86_architecture : NULL;
}

void machine_code_release(struct machine_code *code)
{
    if (code->instruction)
        cs_free(code->instruction, 1);
    if (code->decoder)
        cs_close(&code->decoder);
    range_index_release(&code->slots);
    buffer_release(&code->entries);
}

static cs_err open_capstone(unsigned machine, csh *out)
{
    switch (machine) {
    case EM_X86_64:
        return cs_open(CS_ARCH_X86, CS_MODE_64, out);
    case EM_386:
        return cs_open(CS_ARCH_X86, CS_MODE_32, out);
    case EM_AARCH64:
        return cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, out);
    default:
        return CS_ERR_ARCH;
    }
}

static bool open_decoder(struct machine_code *code)
{
    if (code->decoder)
        return code->instruction;
    if (open_capstone(code->image->header.e_machine, &code->decoder) != CS_ERR_OK)
        return false;
    cs_option(code->decoder, CS_OPT_DETAIL, CS_OPT_ON);
    code->instruction = cs_malloc(code->decoder);
    return code->instruction;
}

/* Capstone 4 takes the index register of some AVX-512 instructions for a vector register. */
static bool is_misread(const cs_insn *instruction)
{
    const char *address = strchr(instruction->op_str, '[');
    const char *vector = address ? strstr(address, "mm") : NULL;

    return vector && vector < strchrnul(address, ']') && !strstr(instruction->mnemonic, "gather") &&
           !strstr(instruction->mnemonic, "scatter");
}

const cs_insn *machine_decode(struct machine_code *code, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = elf_image_at(code->image, address, &size);

    if (!bytes || !open_decoder(code) ||
        !cs_disasm_iter(code->decoder, &bytes, &size, &address, code->instruction))
        return NULL;
    return is_misread(code->instruction) ? NULL : code->instruction;
}

/* Older linkers give a library an entry point too: whatever comes first in .text. */
static bool can_be_run(const struct elf_image *image)
{
    return image->header.e_type == ET_EXEC || image->has_interpreter || !elf_dynamic_value(image, DT_NEEDED);
}

bool machine_is_entry_code(struct machine_code *code, uint64_t address)
{
    uint64_t at = code->image->header.e_entry;

    if (!at || address - at >= MAX_ENTRY_BYTES || !can_be_run(code->image))
        return false;
    for (const cs_insn *instruction; (instruction = machine_decode(code, at));) {
        at += instruction->size;
        if (address < at)
            return true;
        if (architecture_of(code->image)->ends_entry_code(instruction))
            break;
    }
    return false;
}
