/*
 * A package, PROGRAM.dwp, joins a program's .dwo files section by section. Its index says which part of each
 * section is one unit's. libdw reads that index only from elfutils 0.191, and only for files that it opens.
 */
#pragma once

#include "elf_image.h"
#include "symbols/object_file.h"

struct dwarf_package;

/* NULL if there is none beside `path`, which is that of the program or of its debug file. */
struct dwarf_package *dwarf_package_open(const char *path, struct debug_opener opener);
void dwarf_package_free(struct dwarf_package *package);
DEFINE_AUTO(struct dwarf_package *, dwarf_package_free)

/* The package as if it were the .dwo of one unit, until the next call; or NULL. */
struct elf_image *dwarf_package_select(struct dwarf_package *package, uint64_t id);
bool dwarf_package_is_intact(struct dwarf_package *package);
