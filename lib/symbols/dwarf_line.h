/* The source line of an instruction, from its compilation unit's line table. */
#pragma once

#include "levels.h"

#include <elfutils/libdw.h>

/*
 * The result has no function, and no file if the line is unknown. `function` is the innermost one at
 * `address`, inlined or not, and `code_end` is where the real function around it ends. They may be NULL and
 * 0.
 */
struct level dwarf_line_at(Dwarf_Die *unit, uint64_t address, Dwarf_Die *function, uint64_t code_end);
