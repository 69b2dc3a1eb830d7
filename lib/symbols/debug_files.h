/* Finds the files that hold what was stripped from an object. Each is verified; NULL means there is none. */
#pragma once

#include "elf_image.h"
#include "symbols/object_file.h"

#include <limits.h>

/* By build ID, then by .gnu_debuglink. `found_path` is set to where it was. */
struct elf_image *debug_file_find(const struct elf_image *object, const char *path,
                                  struct debug_opener opener, char found_path[PATH_MAX]);
/* The file that dwz moved shared debug information to. */
struct elf_image *debug_file_find_shared(const struct elf_image *debug, const char *path,
                                         struct debug_opener opener);
/* MiniDebugInfo: the compressed symbol table in .gnu_debugdata. */
struct elf_image *debug_file_unpack_mini(const struct elf_image *object);
