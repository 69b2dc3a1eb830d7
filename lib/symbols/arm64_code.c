/* The arm64 calling convention, PLT, signal frame and Go frames. */
#include "arm64.h"

#define MOV_X8_SIGRETURN 0xd2801168
#define SVC 0xd4000001
#define PUSH_X16_X30 0xa9bf7bf0
#define BR_X17 0xd61f0220
#define MAX_STUB_SIZE 32
#define ADRP_UNIT 4096

/* Where the kernel's signal frame, at the stack pointer, holds a register; 31 is sp and 32 is pc. */
#define SAVED_REGISTER(number) (312 + 8 * (number))
#define SAVED_PC SAVED_REGISTER(32)
#define GO_INJECTED_FRAME 16

uint32_t arm64_word_at(const struct elf_image *image, uint64_t address)
{
    uint32_t word = 0;
    size_t size;
    const uint8_t *bytes = elf_image_at(image, address, &size);

    if (bytes && size >= sizeof(word) && address % sizeof(word) == 0)
        memcpy(&word, bytes, sizeof(word));
    return word;
}

static bool ends_entry_code(const cs_insn *instruction)
{
    unsigned id = instruction->id;

    return id == ARM64_INS_B || id == ARM64_INS_BR || id == ARM64_INS_RET || id == ARM64_INS_BRK;
}

/* The address of the first instruction of the stub that holds `address`. Their sizes differ by linker. */
static bool find_stub(const struct elf_image *image, uint64_t address, uint64_t *start)
{
    GElf_Shdr header;

    if (!plt_section_at(image, address, &header))
        return false;
    *start = address - address % ARM64_INSTRUCTION_SIZE;
    while (*start > header.sh_addr && address - *start < MAX_STUB_SIZE &&
           arm64_word_at(image, *start - ARM64_INSTRUCTION_SIZE) != BR_X17)
        *start -= ARM64_INSTRUCTION_SIZE;
    return true;
}

/* A stub loads its slot with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`. */
static bool plt_target(struct machine_code *code, uint64_t address, struct plt_target *out)
{
    uint64_t start;

    if (!find_stub(code->image, address, &start))
        return false;
    *out = (struct plt_target){0};
    for (uint64_t at = start; at - start < MAX_STUB_SIZE; at += ARM64_INSTRUCTION_SIZE) {
        uint32_t word = arm64_word_at(code->image, at),
                 next = arm64_word_at(code->image, at + ARM64_INSTRUCTION_SIZE);

        if ((word & 0x9f00001f) == 0x90000010 && (next & 0xffc003ff) == 0xf9400211) {
            int64_t pages = signed_bits_of(word, 5, 19) * 4 + bits_of(word, 29, 2);

            *out = plt_target_of_slot(code, at - at % ADRP_UNIT + pages * ADRP_UNIT +
                                                bits_of(next, 10, 12) * sizeof(uint64_t));
            break;
        }
    }
    return true;
}

/* Only the header, which leads to the loader, pushes anything. */
static bool plt_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out)
{
    uint64_t at;

    if (!find_stub(code->image, ip, &at))
        return false;
    *out = arm64_architecture.at_entry;
    for (; at < ip; at += ARM64_INSTRUCTION_SIZE)
        if (arm64_word_at(code->image, at) == PUSH_X16_X30)
            out->cfa.offset = 2 * sizeof(uint64_t);
    return true;
}

/* Go keeps the link register at the bottom of a frame, and the interrupted one just above an injected frame.
 */
static struct unwind_rule go_rule(const struct go_frame *frame, bool is_injected)
{
    struct unwind_rule rule = arm64_architecture.at_entry;

    unwind_rule_forget_from(&rule, UNWIND_X19);
    rule.cfa.offset = frame->size;
    if (frame->size > 0) {
        rule.return_address = (struct unwind_value){UNWIND_LOAD, UNWIND_SP, 0};
        rule.registers[UNWIND_FP].how = UNWIND_UNKNOWN;
    }
    if (is_injected) {
        rule.step = UNWIND_SIGNAL;
        rule.registers[UNWIND_LR] = (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, 0};
        rule.registers[UNWIND_SP].offset = GO_INJECTED_FRAME;
    }
    return rule;
}

static bool sigreturn_rule(struct machine_code *code, uint64_t ip, struct unwind_rule *out)
{
    if (arm64_word_at(code->image, ip) != MOV_X8_SIGRETURN ||
        arm64_word_at(code->image, ip + ARM64_INSTRUCTION_SIZE) != SVC)
        return false;
    *out = (struct unwind_rule){.step = UNWIND_SIGNAL, .return_address = {UNWIND_LOAD, UNWIND_SP, SAVED_PC}};
    for (unsigned i = 0; i < UNWIND_REGISTER_COUNT; i++)
        out->registers[i] = (struct unwind_value){UNWIND_LOAD, UNWIND_SP,
                                                  SAVED_REGISTER(arm64_architecture.dwarf_registers[i])};
    out->cfa = out->registers[UNWIND_SP];
    return true;
}

const struct architecture arm64_architecture = {
    .dwarf_registers = {[UNWIND_SP] = 31,
                        [UNWIND_FP] = 29,
                        [UNWIND_LR] = 30,
                        [UNWIND_X9] = 9,
                        [UNWIND_X11] = 11,
                        [UNWIND_X12] = 12,
                        [UNWIND_X15] = 15,
                        [UNWIND_X19] = 19,
                        20,
                        21,
                        22,
                        23,
                        24,
                        25,
                        26,
                        27},
    .dwarf_ip = 32,
    .dwarf_return = 30,
    .has_link_register = true,
    .at_entry = ARM64_RULE_AT_ENTRY,
    .relocations = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE},
    .ends_entry_code = ends_entry_code,
    .plt_target = plt_target,
    .go_rule = go_rule,
    .plt_rule = plt_rule,
    .sigreturn_rule = sigreturn_rule,
    .traced_rule = arm64_traced_rule,
};
