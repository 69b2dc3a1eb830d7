/* The x86-64 calling convention, signal frame and Go frames. */
#include "x86.h"

struct unwind_rule x86_plain_rule(int32_t size)
{
    struct unwind_rule rule = x86_architecture.at_entry;

    rule.cfa.offset = (int32_t)((uint32_t)size + X86_WORD);
    return rule;
}

const enum unwind_register x86_kept_registers[X86_KEPT_COUNT] = {UNWIND_FP,  UNWIND_BX,  UNWIND_R12,
                                                                 UNWIND_R13, UNWIND_R14, UNWIND_R15};

int x86_kept_register(unsigned name)
{
    static const uint16_t names[X86_KEPT_COUNT][5] = {
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
        {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
        {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
        {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
    };

    for (int i = 0; name != X86_REG_INVALID && i < X86_KEPT_COUNT; i++)
        for (size_t j = 0; j < ARRAY_SIZE(names[i]); j++)
            if (names[i][j] == name)
                return i;
    return -1;
}

unsigned x86_register_operand(const cs_insn *instruction, unsigned index)
{
    const cs_x86 *x86 = &instruction->detail->x86;

    return index < x86->op_count && x86->operands[index].type == X86_OP_REG ? x86->operands[index].reg
                                                                            : X86_REG_INVALID;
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
    unwind_rule_forget_from(&rule, UNWIND_BX);
    if (frame->size > 0)
        rule.registers[UNWIND_FP].how = UNWIND_UNKNOWN;
    return rule;
}

static bool code_is(const struct machine_code *code, uint64_t ip, const uint8_t *expected, size_t size)
{
    size_t available;
    const uint8_t *bytes = elf_image_at(code->image, ip, &available);

    return available >= size && memcmp(bytes, expected, size) == 0;
}

/* The functions that call the vDSO keep their own stack pointer in r12. */
static struct unwind_rule go_vdso_rule(const struct machine_code *code, uint64_t ip,
                                       const struct go_frame *frame)
{
    static const uint8_t call_rax[] = {0xff, 0xd0};
    bool calls_vdso = streq(frame->function, "runtime.nanotime1") || streq(frame->function, "time.now") ||
                      streq(frame->function, "runtime.vgetrandom1");

    if (!calls_vdso || !(code_is(code, ip - sizeof(call_rax), call_rax, sizeof(call_rax)) ||
                         code_is(code, ip, call_rax, sizeof(call_rax))))
        return (struct unwind_rule){.step = UNWIND_STOP};
    struct unwind_rule rule = go_rule(frame, false);

    rule.step = UNWIND_SWITCH;
    rule.cfa.base = UNWIND_R12;
    return rule;
}

/*
 * These functions move from a goroutine's stack to the thread's own. The walk goes on where the goroutine
 * stopped, which the kernel side reads from the runtime. That is no return address.
 */
static struct unwind_rule go_switch_rule(struct machine_code *code, uint64_t ip, const struct go_frame *frame)
{
    /* Called on the thread's own stack, asmcgocall stays there, and after the call loads the old stack
     * pointer. */
    static const struct {
        uint8_t code[5];
        size_t size;
        int32_t offset;
    } restores_sp[] = {
        {{0x48, 0x8b, 0x74, 0x24, 0x28}, 5, 40}, /* mov rsi, [rsp + 40] */
        {{0x48, 0x8b, 0x34, 0x24}, 4, 0},        /* mov rsi, [rsp], in newer versions */
    };
    bool calls_c = streq(frame->function, "runtime.asmcgocall");

    for (size_t i = 0; calls_c && i < ARRAY_SIZE(restores_sp); i++) {
        if (!code_is(code, ip, restores_sp[i].code, restores_sp[i].size))
            continue;
        struct unwind_rule rule = go_rule(frame, false);

        rule.cfa_addend = rule.cfa.offset;
        rule.cfa = (struct unwind_value){UNWIND_LOAD, UNWIND_SP, restores_sp[i].offset};
        return rule;
    }
    if (!calls_c && !streq(frame->function, "runtime.systemstack") &&
        !streq(frame->function, "runtime.morestack"))
        return go_vdso_rule(code, ip, frame);
    return (struct unwind_rule){
        .step = UNWIND_SIGNAL,
        .cfa = {UNWIND_VALUE, UNWIND_GOROUTINE_SP, 0},
        .return_address = {UNWIND_VALUE, UNWIND_GOROUTINE_IP, 0},
        .registers[UNWIND_SP] = {UNWIND_VALUE, UNWIND_CFA, 0},
    };
}

static bool traced_rule(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out)
{
    /* What musl's clone() does when a thread's function returns: exit(eax), and hlt. */
    static const uint8_t ends_thread[] = {0x89, 0xc7, 0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05, 0xf4};

    if (is_return && code_is(code, ip, ends_thread, sizeof(ends_thread))) {
        *out = (struct unwind_rule){.step = UNWIND_OUTERMOST};
        return true;
    }
    return x86_traced_rule(code, ip, is_return, out);
}

static bool sigreturn_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out)
{
    static const uint8_t call_sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* Where the kernel's ucontext, at the stack pointer, holds each register. */
    static const int32_t saved[UNWIND_REGISTER_COUNT] = {
        [UNWIND_R8] = 40,  [UNWIND_R9] = 48,  [UNWIND_R10] = 56, [UNWIND_R11] = 64,
        [UNWIND_R12] = 72, [UNWIND_R13] = 80, [UNWIND_R14] = 88, [UNWIND_R15] = 96,
        [UNWIND_DI] = 104, [UNWIND_SI] = 112, [UNWIND_FP] = 120, [UNWIND_BX] = 128,
        [UNWIND_DX] = 136, [UNWIND_AX] = 144, [UNWIND_CX] = 152, [UNWIND_SP] = 160,
    };

    if (!code_is(code, ip, call_sigreturn, sizeof(call_sigreturn)))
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

/* Without its prefixes, a call takes from 2 to 7 bytes and is still a call. */
static bool follows_call(struct machine_code *code, uint64_t ip)
{
    for (unsigned size = 2; size <= 7; size++) {
        const cs_insn *instruction = machine_decode(code, ip - size);

        if (instruction && instruction->size == size &&
            (instruction->id == X86_INS_CALL || instruction->id == X86_INS_SYSCALL))
            return true;
    }
    return false;
}

const struct architecture x86_architecture = {
    .dwarf_registers = {[UNWIND_SP] = 7,
                        [UNWIND_FP] = 6,
                        [UNWIND_BX] = 3,
                        [UNWIND_AX] = 0,
                        [UNWIND_DI] = 5,
                        [UNWIND_R10] = 10,
                        [UNWIND_R11] = 11,
                        [UNWIND_R8] = 8,
                        [UNWIND_R9] = 9,
                        [UNWIND_R12] = 12,
                        [UNWIND_R13] = 13,
                        [UNWIND_R14] = 14,
                        [UNWIND_R15] = 15,
                        [UNWIND_CX] = 2,
                        [UNWIND_DX] = 1,
                        [UNWIND_SI] = 4},
    .dwarf_ip = 16,
    .dwarf_return = 16,
    .at_entry = X86_RULE_AT_ENTRY,
    .relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE},
    .ends_entry_code = ends_entry_code,
    .plt_target = x86_plt_target,
    .go_rule = go_rule,
    .go_switch_rule = go_switch_rule,
    .plt_rule = x86_plt_rule,
    .sigreturn_rule = sigreturn_rule,
    .traced_rule = traced_rule,
    .flow_rule = x86_flow_rule,
    .follows_call = follows_call,
};
