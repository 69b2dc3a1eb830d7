/* The x86-64 calling convention, signal frame and Go frames. */
#include "x86.h"

struct unwind_rule x86_plain_rule(int32_t size)
{
    struct unwind_rule rule = x86_architecture.at_entry;

    rule.cfa.offset = (int32_t)((uint32_t)size + X86_WORD);
    return rule;
}

/* Padding marks the end of entry code whose last call never returns. */
static bool ends_entry_code(const cs_insn *instruction)
{
    unsigned id = instruction->id;

    return id == X86_INS_JMP || id == X86_INS_RET || id == X86_INS_HLT || id == X86_INS_UD2 ||
           id == X86_INS_INT3 || id == X86_INS_NOP;
}

static struct unwind_rule go_rule(const struct go_frame *frame, bool is_injected)
{
    struct unwind_rule rule = x86_plain_rule(frame->size);

    if (is_injected)
        rule.step = UNWIND_SIGNAL;
    /* The table does not say whether registers were saved yet, and no Go caller needs them. */
    rule.registers[UNWIND_BX].how = UNWIND_UNKNOWN;
    if (frame->size > 0)
        rule.registers[UNWIND_FP].how = UNWIND_UNKNOWN;
    return rule;
}

static bool sigreturn_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out)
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

const struct architecture x86_architecture = {
    .dwarf_registers = {[UNWIND_SP] = 7,
                        [UNWIND_FP] = 6,
                        [UNWIND_BX] = 3,
                        [UNWIND_AX] = 0,
                        [UNWIND_DI] = 5,
                        [UNWIND_R10] = 10,
                        [UNWIND_R11] = 11},
    .dwarf_ip = 16,
    .dwarf_return = 16,
    .at_entry = X86_RULE_AT_ENTRY,
    .relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE},
    .ends_entry_code = ends_entry_code,
    .plt_target = x86_plt_target,
    .go_rule = go_rule,
    .plt_rule = x86_plt_rule,
    .sigreturn_rule = sigreturn_rule,
    .traced_rule = x86_traced_rule,
};
