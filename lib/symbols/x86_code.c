/* Decodes x86 instructions with Capstone, and recognises entry points and signal trampolines. */
#include "x86.h"

#define MAX_ENTRY_BYTES 256
#define MAX_DYNAMIC_ENTRIES 4096

void x86_code_release(struct x86_code *code)
{
    if (code->instruction)
        cs_free(code->instruction, 1);
    if (code->decoder)
        cs_close(&code->decoder);
    range_index_release(&code->slots);
}

static bool open_decoder(struct x86_code *code)
{
    unsigned machine = code->image->header.e_machine;

    if (code->decoder)
        return code->instruction;
    if ((machine != EM_X86_64 && machine != EM_386) ||
        cs_open(CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, &code->decoder) != CS_ERR_OK)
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

const cs_insn *x86_decode(struct x86_code *code, uint64_t address)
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
    Elf_Data *dynamic = elf_getdata(elf_image_section(image, ".dynamic", NULL), NULL);
    GElf_Dyn entry;

    if (image->header.e_type == ET_EXEC || elf_image_section(image, ".interp", NULL))
        return true;
    for (int i = 0; i < MAX_DYNAMIC_ENTRIES && gelf_getdyn(dynamic, i, &entry); i++)
        if (entry.d_tag == DT_NEEDED)
            return false;
    return true;
}

bool x86_is_entry_code(struct x86_code *code, uint64_t address)
{
    uint64_t at = code->image->header.e_entry;

    if (!at || address - at >= MAX_ENTRY_BYTES || !can_be_run(code->image))
        return false;
    for (const cs_insn *instruction; (instruction = x86_decode(code, at));) {
        unsigned id = instruction->id;

        at += instruction->size;
        if (address < at)
            return true;
        /* Padding marks the end of entry code whose last call never returns. */
        if (id == X86_INS_JMP || id == X86_INS_RET || id == X86_INS_HLT || id == X86_INS_UD2 ||
            id == X86_INS_INT3 || id == X86_INS_NOP)
            break;
    }
    return false;
}

bool x86_sigreturn_rule(struct x86_code *code, uint64_t ip, struct unwind_rule *out)
{
    static const uint8_t call_sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* Where the kernel's ucontext, at the stack pointer, holds each register. */
    static const int32_t saved[UNWIND_REGISTER_COUNT] = {
        [UNWIND_R10] = 56, [UNWIND_R11] = 64, [UNWIND_DI] = 104, [UNWIND_FP] = 120,
        [UNWIND_BX] = 128, [UNWIND_AX] = 144, [UNWIND_SP] = 160,
    };
    size_t size;
    const uint8_t *bytes = elf_image_at(code->image, ip, &size);

    if (size < sizeof(call_sigreturn) || memcmp(bytes, call_sigreturn, sizeof(call_sigreturn)) != 0)
        return false;
    *out = (struct unwind_rule){
        .step = UNWIND_SIGNAL,
        .cfa = {UNWIND_LOAD, UNWIND_SP, saved[UNWIND_SP]},
        .return_address = {UNWIND_LOAD, UNWIND_SP, saved[UNWIND_SP] + X86_WORD},
    };
    for (unsigned i = 0; i < UNWIND_REGISTER_COUNT; i++)
        out->registers[i] = (struct unwind_value){UNWIND_LOAD, UNWIND_SP, saved[i]};
    return true;
}
