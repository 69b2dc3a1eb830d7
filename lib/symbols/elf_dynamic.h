/*
 * The dynamic segment: what the loader reads of an ELF file. It is there even where the section headers were
 * removed. Each function returns 0 or NULL for what the file does not have.
 */
#pragma once

#include "elf_image.h"

/* The value of the first entry with this DT_ tag. */
uint64_t elf_dynamic_value(const struct elf_image *image, int64_t tag);
/* `size` bytes at `address`, as an array for libelf's accessors. */
Elf_Data *elf_dynamic_table(const struct elf_image *image, uint64_t address, uint64_t size, Elf_Type type);
size_t elf_dynamic_symbol_count(const struct elf_image *image);
/* Looks a defined symbol up as the loader does. Only for 64-bit files. */
bool elf_dynamic_find(const struct elf_image *image, const char *name, Elf64_Sym *out);

/* The pointer that the loader leaves at `address`, with the file loaded at 0. Only for 64-bit files. */
uint64_t elf_pointer_at(const struct elf_image *image, uint64_t address);
/* The address of two adjacent pointers with these values, in writable data. */
uint64_t elf_find_pointer_pair(const struct elf_image *image, uint64_t first, uint64_t second);
