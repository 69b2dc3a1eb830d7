/* Gives an image's DWARF sections to libdw, in a way that keeps it from opening files by itself. */
#pragma once

#include "elf_image.h"

#include <elfutils/libdw.h>

/* The section ".debug_NAME", under its plain or its compressed name, or NULL. */
Elf_Scn *dwarf_section(const struct elf_image *image, const char *name);
/* NULL if the image has no DWARF, or too much to unpack. End it with dwarf_end(). */
Dwarf *dwarf_open(struct elf_image *image);
