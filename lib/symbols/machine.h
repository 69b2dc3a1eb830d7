/*
 * An architecture is all that depends on an object's instruction set and calling convention. It need not be
 * this machine's. A machine_code is one object's instructions, with what has been decoded of them.
 */
#pragma once

#include "elf_image.h"
#include "go_table.h"
#include "range_index.h"
#include "symbols/unwind_rule.h"

#include <capstone.h>
#include <elfutils/libdw.h>

/* Zeroed, with `image` set, is ready for use. */
struct machine_code {
    const struct elf_image *image;
    csh decoder;
    cs_insn *instruction;
    bool has_slots;
    struct range_index slots; /* GOT slots, to their relocations */
    struct buffer entries;    /* sorted addresses where functions start, in the range below */
    uint64_t entries_start, entries_center, entries_end;
};

/* What a PLT stub leads to: a symbol, or else the resolver of an indirect function. */
struct plt_target {
    const char *name;
    uint64_t resolver;
};

struct architecture {
    int dwarf_registers[UNWIND_REGISTER_COUNT];
    int dwarf_ip;
    int dwarf_return;
    bool has_link_register;
    struct unwind_rule at_entry;
    struct {
        unsigned jump_slot, global_data, indirect;
    } relocations;

    /* True if entry code does not go on after this instruction. */
    bool (*ends_entry_code)(const cs_insn *instruction);
    /* False outside the PLT. */
    bool (*plt_target)(struct machine_code *code, uint64_t address, struct plt_target *out);
    /* `is_injected`: a signal handler faked the call. */
    struct unwind_rule (*go_rule)(const struct go_frame *frame, bool is_injected);
    /* For a Go function that sets the stack pointer. NULL where the walk cannot go on from those. */
    struct unwind_rule (*go_switch_rule)(struct machine_code *code, uint64_t ip,
                                         const struct go_frame *frame);

    /* Rules for code without unwind data. Each is false, and leaves `out` alone, where it does not apply. */
    bool (*plt_rule)(struct machine_code *code, uint64_t ip, struct unwind_rule *out);
    bool (*sigreturn_rule)(struct machine_code *code, uint64_t ip, struct unwind_rule *out);
    bool (*traced_rule)(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out);
    /* `function` is where the function starts, or 0 if no symbol tells. May be NULL. */
    bool (*flow_rule)(struct machine_code *code, uint64_t ip, bool is_return, uint64_t function,
                      struct unwind_rule *out);
    /* Whether a call or a system call may end at `ip`. Needed with flow_rule. */
    bool (*follows_call)(struct machine_code *code, uint64_t ip);
};

extern const struct architecture x86_architecture, arm64_architecture;

/* NULL for code that cannot be unwound, such as a 32-bit program's. */
const struct architecture *architecture_of(const struct elf_image *image);

void machine_code_release(struct machine_code *code);
/* Valid until the next call; NULL if there is no such instruction. */
const cs_insn *machine_decode(struct machine_code *code, uint64_t address);
/* True for the straight run of instructions at a program's or loader's entry point. */
bool machine_is_entry_code(struct machine_code *code, uint64_t address);

/* Reduces DWARF's rules; `ip` is the instruction pointer's value in that frame. */
struct unwind_rule dwarf_rule(const struct architecture *architecture, Dwarf_Frame *frame, uint64_t ip);

/* The bytes of the PLT section that holds `address`, or NULL. */
const uint8_t *plt_section_at(const struct elf_image *image, uint64_t address, GElf_Shdr *header);
/* Each has neither a name nor a resolver if there is no such relocation. */
struct plt_target plt_target_of_slot(struct machine_code *code, uint64_t slot);
struct plt_target plt_target_of_number(const struct machine_code *code, int number);
