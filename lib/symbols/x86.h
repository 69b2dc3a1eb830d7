/* What the files for x86-64 share. */
#pragma once

#include "machine.h"

#define X86_WORD 8

/* The rule for a frame that has `size` bytes below its return address and has saved no register. */
struct unwind_rule x86_plain_rule(int32_t size);

bool x86_plt_target(struct machine_code *code, uint64_t address, struct plt_target *out);
bool x86_plt_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out);
bool x86_traced_rule(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out);
