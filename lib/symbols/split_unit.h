/*
 * A split unit is the part of a compilation unit that -gsplit-dwarf leaves in a .dwo file. The program keeps
 * a skeleton of it, with the lines and addresses. libdw joins the two only if it may open the .dwo by path,
 * which a sandboxed worker may not, so the addresses are resolved here.
 */
#pragma once

#include "dwarf_package.h"
#include "elf_image.h"
#include "symbols/object_file.h"

#include <elfutils/libdw.h>

struct split_unit;

/*
 * NULL if neither the package, which may be NULL, nor a .dwo has the skeleton's ID. `path` is that of
 * `image`, which holds the skeleton. Only one unit of a package may be open at a time.
 */
struct split_unit *split_unit_open(const struct elf_image *image, struct dwarf_package *package,
                                   Dwarf_Die *skeleton, const char *path, struct debug_opener opener);
void split_unit_free(struct split_unit *unit);
DEFINE_AUTO(struct split_unit *, split_unit_free)

Dwarf_Die *split_unit_root(struct split_unit *unit);
/* The memory that it holds. */
size_t split_unit_size(const struct split_unit *unit);
/* As dwarf_ranges(), for an entry of the unit: pass 0 or the last result, until that is 0 or less. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
                            Dwarf_Addr *start, Dwarf_Addr *end);
