/* Reads a user's copy of kallsyms, a System.map or the output of nm, however it was saved. */
#pragma once

#include "symbols/symbol_list.h"

/* Lines that are no symbol's are reported on standard error, or with `strict` are a failure. */
int symbol_file_read(const char *path, bool strict, struct symbol_list **out, struct error *error);
