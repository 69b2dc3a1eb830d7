/*
 * An unwind rule says how to find the caller's registers at one instruction. It is DWARF's rule, reduced to a
 * form that needs no parsing. The CFA (canonical frame address) is the stack pointer just before the call.
 */
#pragma once

#include <stdint.h>

/* The registers that the kernel side sends with a stack, in its order. */
enum unwind_register {
    UNWIND_SP,
    UNWIND_FP,
    UNWIND_BX,
    UNWIND_AX,
    UNWIND_DI,
    UNWIND_R10,
    UNWIND_R11,
    UNWIND_R8,
    UNWIND_R9,
    UNWIND_R12,
    UNWIND_R13,
    UNWIND_R14,
    UNWIND_R15,
    UNWIND_CX,
    UNWIND_DX,
    UNWIND_SI,
    UNWIND_REGISTER_COUNT,

    /* The rest are only bases. These two say where a goroutine stopped when its thread left its stack. */
    UNWIND_GOROUTINE_SP = UNWIND_REGISTER_COUNT,
    UNWIND_GOROUTINE_IP,
    UNWIND_CFA, /* the canonical frame address */

    /* arm64 has these in the places of x86's. A rule that needs another is UNWIND_UNKNOWN. */
    UNWIND_LR = UNWIND_BX,
    UNWIND_X9,  /* clang's probing loops */
    UNWIND_X11, /* gcc's, with x12 */
    UNWIND_X12,
    UNWIND_X15, /* the return address in glibc's rawmemchr */
    UNWIND_X19, /* and so on, to x27 */
};

enum unwind_how {
    UNWIND_UNKNOWN,
    UNWIND_SAME,  /* unchanged from the callee */
    UNWIND_VALUE, /* base + offset */
    UNWIND_LOAD,  /* the word at base + offset */
};

struct unwind_value {
    uint16_t how;  /* enum unwind_how */
    uint16_t base; /* enum unwind_register */
    int32_t offset;
};

enum unwind_step {
    UNWIND_STOP,      /* the caller cannot be found from here */
    UNWIND_NO_DATA,   /* no unwind data covers the instruction: try the frame pointer */
    UNWIND_CALL,      /* the caller's ip is a return address */
    UNWIND_SIGNAL,    /* the caller's ip is the interrupted instruction itself */
    UNWIND_OUTERMOST, /* the first frame of a thread or goroutine */
    UNWIND_SWITCH,    /* as UNWIND_CALL, but the caller may be on another stack */
};

struct unwind_rule {
    uint16_t step; /* enum unwind_step */
    uint8_t
        cfa_index; /* enum unwind_register: it is multiplied by cfa_scale, and added to the offset of `cfa` */
    uint8_t cfa_scale; /* 0: there is no index */
    int32_t cfa_addend;
    struct unwind_value cfa; /* the CFA is this, plus cfa_addend */
    struct unwind_value return_address;
    struct unwind_value registers[UNWIND_REGISTER_COUNT];
};

/* For a rule whose source says nothing of the registers from `first` on. */
static inline void unwind_rule_forget_from(struct unwind_rule *rule, enum unwind_register first)
{
    for (unsigned i = first; i < UNWIND_REGISTER_COUNT; i++)
        rule->registers[i] = (struct unwind_value){0};
}

/* The rules at a function's first instruction. */
// clang-format off
#define X86_RULE_AT_ENTRY { \
    .step = UNWIND_CALL, \
    .cfa = {UNWIND_VALUE, UNWIND_SP, 8}, \
    .return_address = {UNWIND_LOAD, UNWIND_CFA, -8}, \
    .registers = {[UNWIND_SP] = {UNWIND_VALUE, UNWIND_CFA, 0}, \
                  [UNWIND_FP].how = UNWIND_SAME, [UNWIND_BX].how = UNWIND_SAME, \
                  [UNWIND_R12 ... UNWIND_R15].how = UNWIND_SAME}}

#define ARM64_RULE_AT_ENTRY { \
    .step = UNWIND_CALL, \
    .cfa = {UNWIND_VALUE, UNWIND_SP, 0}, \
    .return_address = {UNWIND_VALUE, UNWIND_LR, 0}, \
    .registers = {[UNWIND_SP] = {UNWIND_VALUE, UNWIND_CFA, 0}, \
                  [UNWIND_FP].how = UNWIND_SAME, [UNWIND_X15 ... UNWIND_X19 + 8].how = UNWIND_SAME}}
// clang-format on
