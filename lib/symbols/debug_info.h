/* Source lines and inlined functions from DWARF. */
#pragma once

#include "elf_image.h"
#include "levels.h"

#include <elfutils/libdw.h>

struct debug_info;

/* Whether the image has the DWARF section ".debug_NAME", under its plain or its compressed name. */
bool has_debug_section(const struct elf_image *image, const char *name);

/* `shared` is dwz's file, or NULL. Both images must outlive the result. */
int debug_info_open(const struct elf_image *image, const struct elf_image *shared, struct debug_info **out);
void debug_info_free(struct debug_info *info);
DEFINE_AUTO(struct debug_info *, debug_info_free)

/* Adds what is known about `address` to `out`. Its strings last until the next call. */
void debug_info_find(struct debug_info *info, uint64_t address, struct levels *out);
/* The content of .debug_frame, or NULL. */
Dwarf_CFI *debug_info_frames(struct debug_info *info);
