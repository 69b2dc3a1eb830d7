/* Names and unwinds the x86-64 PLT stubs of ld.bfd, gold, lld and mold. */
#include "x86.h"

#define STUB_SIZE 16
#define SHORT_STUB_SIZE 8

struct stub {
    uint64_t start;
    uint64_t end;
    bool is_first;
};

static bool find_stub(const struct elf_image *image, uint64_t address, struct stub *out)
{
    GElf_Shdr header;
    const uint8_t *bytes = plt_section_at(image, address, &header);

    if (!bytes || header.sh_size < SHORT_STUB_SIZE)
        return false;
    /* A stub that is only a jump and padding. */
    bool is_short = bytes[0] == 0xff && bytes[1] == 0x25 && bytes[6] != 0x68;
    uint64_t size = is_short ? SHORT_STUB_SIZE : STUB_SIZE;

    out->start = address - (address - header.sh_addr) % size;
    out->end = out->start + size;
    out->is_first = out->start == header.sh_addr;
    return true;
}

bool x86_plt_target(struct machine_code *code, uint64_t address, struct plt_target *out)
{
    const cs_insn *instruction;
    struct stub stub;

    if (!find_stub(code->image, address, &stub))
        return false;
    *out = (struct plt_target){0};
    for (uint64_t at = stub.start; at < stub.end && (instruction = machine_decode(code, at));) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[0];

        at += instruction->size;
        if (instruction->id == X86_INS_JMP && operand->type == X86_OP_MEM &&
            operand->mem.base == X86_REG_RIP) {
            *out = plt_target_of_slot(code, at + (uint64_t)operand->mem.disp);
            break;
        }
        /* With indirect branch tracking, the lazy half of a stub has only its relocation's number. */
        if (instruction->id == X86_INS_PUSH && operand->type == X86_OP_IMM) {
            *out = plt_target_of_number(code, (int)operand->imm);
            break;
        }
    }
    return true;
}

bool x86_plt_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out)
{
    struct stub stub;
    int32_t pushed = 0;

    if (!find_stub(code->image, ip, &stub))
        return false;
    const cs_insn *instruction = machine_decode(code, stub.start);

    /* A header that starts with a push is entered with the relocation's number on the stack. */
    if (stub.is_first && instruction && instruction->id == X86_INS_PUSH &&
        instruction->detail->x86.operands[0].type == X86_OP_MEM)
        pushed = X86_WORD;
    for (uint64_t at = stub.start; at < ip && (instruction = machine_decode(code, at));
         at += instruction->size)
        if (instruction->id == X86_INS_PUSH)
            pushed += X86_WORD;
    *out = x86_plain_rule(pushed);
    return true;
}
