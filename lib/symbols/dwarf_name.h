/* The name of a function's entry in DWARF. */
#pragma once

#include "base/buffer.h"

#include <elfutils/libdw.h>

/* Its linkage name, else its name with the namespaces and classes around it, built in `storage`. Or NULL. */
const char *dwarf_function_name(Dwarf_Die *die, struct buffer *storage);
