/* Everything that depends on the x86 instruction set and calling convention. */
#pragma once

#include "elf_image.h"
#include "range_index.h"
#include "symbols/unwind_rule.h"

#include <capstone.h>
#include <elfutils/libdw.h>

#define X86_WORD 8

/* Zeroed, with `image` set, is ready for use. */
struct x86_code {
    const struct elf_image *image;
    csh decoder;
    cs_insn *instruction;
    bool has_slots;
    struct range_index slots; /* GOT slots, to their relocations */
};

/* What a PLT stub leads to: a symbol, or else the resolver of an indirect function. */
struct plt_target {
    const char *name;
    uint64_t resolver;
};

static inline bool x86_can_unwind(const struct elf_image *image)
{
    return image->header.e_machine == EM_X86_64 && image->header.e_ident[EI_CLASS] == ELFCLASS64;
}

void x86_code_release(struct x86_code *code);
/* Valid until the next call; NULL if there is no such instruction. */
const cs_insn *x86_decode(struct x86_code *code, uint64_t address);
/* True for the straight run of instructions at a program's or loader's entry point. */
bool x86_is_entry_code(struct x86_code *code, uint64_t address);
bool x86_plt_target(struct x86_code *code, uint64_t address, struct plt_target *out);

/* The rule for a frame that has `size` bytes below its return address and has saved no register. */
struct unwind_rule x86_plain_rule(int32_t size);
/* Reduces DWARF's rules; `ip` is the instruction pointer's value in that frame. */
struct unwind_rule x86_dwarf_rule(Dwarf_Frame *frame, uint64_t ip);

/* Rules for code without unwind data. Each is false, and leaves `out` alone, where it does not apply. */
bool x86_plt_rule(struct x86_code *code, uint64_t ip, struct unwind_rule *out);
bool x86_sigreturn_rule(struct x86_code *code, uint64_t ip, struct unwind_rule *out);
bool x86_traced_rule(struct x86_code *code, uint64_t ip, bool is_return, struct unwind_rule *out);
