/* Source lines and inlined functions from DWARF. */
#pragma once

#include "elf_image.h"
#include "levels.h"
#include "symbols/object_file.h"

#include <elfutils/libdw.h>

struct debug_info;

/*
 * `shared` is dwz's file, or NULL. `path` and `opener` lead to .dwo files. The images and `path` must outlive
 * the result. Returns 0, or -ENODATA without DWARF.
 */
int debug_info_open(struct elf_image *image, struct elf_image *shared, const char *path,
                    struct debug_opener opener, struct debug_info **out);
void debug_info_free(struct debug_info *info);
DEFINE_AUTO(struct debug_info *, debug_info_free)

/* Adds what is known about `address` to `out`. Its strings last until the next call. */
void debug_info_find(struct debug_info *info, uint64_t address, struct levels *out);
/* The content of .debug_frame, or NULL. */
Dwarf_CFI *debug_info_frames(struct debug_info *info);
