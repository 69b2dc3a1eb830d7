/* What the files for arm64 share. They decode instructions themselves: Capstone 4 lacks the newer ones. */
#pragma once

#include "machine.h"

#define ARM64_INSTRUCTION_SIZE 4

/* 0, which is no instruction, if there is none at `address`. */
uint32_t arm64_word_at(const struct elf_image *image, uint64_t address);
bool arm64_traced_rule(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out);

static inline uint32_t bits_of(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t signed_bits_of(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);

    return (bits_of(word, lowest, count) ^ sign) - sign;
}
