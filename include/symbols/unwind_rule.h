/* How to find the caller's registers at one instruction: DWARF's rules, reduced to what needs no parsing. */
#pragma once

#include <stdint.h>

/* The registers that the kernel side sends with a stack. A rule that needs another is UNWIND_UNKNOWN. */
enum unwind_register {
    UNWIND_SP,
    UNWIND_FP,
    UNWIND_BX,  /* the loader's lazy binding */
    UNWIND_AX,  /* OpenSSL's assembly */
    UNWIND_DI,  /* vfork */
    UNWIND_R10, /* stack realignment */
    UNWIND_R11, /* stack-clash probing loops */
    UNWIND_REGISTER_COUNT,
    UNWIND_CFA = UNWIND_REGISTER_COUNT, /* as a base: the canonical frame address */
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
};

struct unwind_rule {
    uint32_t step; /* enum unwind_step */
    int32_t cfa_addend;
    struct unwind_value cfa; /* the CFA is this, plus cfa_addend */
    struct unwind_value return_address;
    struct unwind_value registers[UNWIND_REGISTER_COUNT];
};
