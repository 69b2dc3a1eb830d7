/* Turns a linker's name for a function into the programmer's. */
#pragma once

#include "base/macros.h"
#include "symbols/code_name.h"

static inline bool is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

/* Demangles C++ and Rust, and drops symbol versions and the suffixes of a compiler's clones. */
void demangle(const char *symbol, char out[CODE_NAME_MAX_TEXT]);
