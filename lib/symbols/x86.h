/* What the files for x86-64 share. */
#pragma once

#include "machine.h"

#define X86_CALL_ALIGNMENT 16
#define X86_WORD 8

/* The rule for a frame that has `size` bytes below its return address and has saved no register. */
struct unwind_rule x86_plain_rule(int32_t size);

bool x86_plt_target(struct machine_code *code, uint64_t address, struct plt_target *out);
bool x86_plt_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out);
bool x86_traced_rule(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out);
bool x86_flow_rule(struct machine_code *code, uint64_t ip, bool is_return, uint64_t function,
                   struct unwind_rule *out);

/* The registers that a function keeps for its caller. */
#define X86_KEPT_FP 0
#define X86_KEPT_COUNT 6
extern const enum unwind_register x86_kept_registers[X86_KEPT_COUNT];
/* The position in that list of one of Capstone's registers, or -1. */
int x86_kept_register(unsigned name);
/* X86_REG_INVALID if that operand is no register. */
unsigned x86_register_operand(const cs_insn *instruction, unsigned index);

/* Prepares x86_entry_before() for the code around `address`. */
void x86_load_entries(struct machine_code *code, uint64_t address);
/* The last address, up to this one, where a function probably starts, or 0. */
uint64_t x86_entry_before(const struct machine_code *code, uint64_t address);
