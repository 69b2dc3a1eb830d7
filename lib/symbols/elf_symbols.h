/* The function symbols of an ELF file and of its debug files, by address. */
#pragma once

#include "elf_image.h"
#include "range_index.h"

/* Zeroed is empty. Names point into the images, which must outlive it. */
struct elf_symbols {
    struct range_index ranges;
    struct buffer symbols;
};

struct elf_symbol {
    const char *name;
    uint64_t start;
    uint8_t binding;
    bool is_obsolete; /* an old version, kept for old programs */
    bool is_unsized;  /* taken to reach to the next symbol */
};

/* NULL images are skipped. */
void elf_symbols_load(struct elf_symbols *symbols, struct elf_image *const *images, size_t count);
void elf_symbols_release(struct elf_symbols *symbols);
/*
 * Of the symbols that hold `address`, the one that a programmer would know, or NULL. A linker may fold
 * identical functions into one, which then has all their symbols. `described` is the name of the one that the
 * debug information describes, or NULL.
 */
const struct elf_symbol *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address,
                                          const char *described);
