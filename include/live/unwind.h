/*
 * An unwinder walks a copy of a stack from callee to caller, by one unwind rule a step. It trusts neither the
 * stack nor the rules.
 */
#pragma once

#include "base/macros.h"
#include "symbols/unwind_rule.h"

/* Gives the word at an address of the stack; false if it is not in the copy. */
typedef bool stack_reader(void *context, uint64_t address, uint64_t *word);

/* A register is read from the stack only when a rule needs it, so a stack depends on few words. */
struct unwind_slot {
    enum {
        SLOT_UNKNOWN,
        SLOT_INITIAL,
        SLOT_VALUE,
        SLOT_SAVED_AT
    } state;
    uint64_t value;
};

struct unwind_machine {
    uint64_t signature_bits; /* what pointer authentication adds to a return address */
    bool records_float;      /* the saved frame pointer and return address may lie anywhere in their frame */
};

struct unwinder {
    struct unwind_machine machine; /* this one's, from the start */
    stack_reader *read;
    void *context;
    uint64_t ip;
    bool is_return;
    bool sp_is_least; /* the stack pointer is this or more */
    struct unwind_slot registers[UNWIND_CFA];
    unsigned initial_used; /* a bit for each of the first frame's registers that mattered */
};

/* `registers` are those of a struct user_stack. */
void unwinder_start(struct unwinder *unwinder, uint64_t ip, const uint64_t *registers, stack_reader *read,
                    void *context);
/* Moves to the caller. False if there is none to be found. */
bool unwinder_step(struct unwinder *unwinder, const struct unwind_rule *rule);
/* A register's value in the frame where it stands. False if that is not known. */
bool unwinder_register(struct unwinder *unwinder, unsigned number, uint64_t *value);
/* The rule at a function's first instruction. */
const struct unwind_rule *unwind_rule_at_entry(void);
