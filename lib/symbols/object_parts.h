/* The inside of an object_file: its parts, each loaded when first asked for. */
#pragma once

#include "debug_info.h"
#include "elf_symbols.h"
#include "go_table.h"
#include "machine.h"
#include "symbols/object_file.h"

struct object_file {
    struct elf_image *image;
    char *path;
    struct debug_opener opener;
    struct machine_code code;
    struct buffer text; /* the strings of the last name */

    unsigned loaded; /* which of the following were looked for */
    char content_hash[sizeof("xxh3:") + 32];
    struct elf_image *separate;
    char *separate_path;
    struct elf_image *shared;
    struct elf_image *mini;
    struct elf_symbols symbols;
    struct debug_info *debug_info;
    struct go_table go;
    Dwarf_CFI *eh_frame;
};

/* False once any of its files has changed under it. */
bool object_is_intact(struct object_file *file);
/* The address of an instruction, or for a return address that of the call's last byte. */
bool object_code_address(struct object_file *file, uint64_t offset, bool is_return, uint64_t *out);

const struct elf_symbols *object_symbols(struct object_file *file);
const struct go_table *object_go_table(struct object_file *file);
/* Each of these may be NULL. The caller frees a frame. */
struct debug_info *object_debug_info(struct object_file *file);
Dwarf_Frame *object_eh_frame(struct object_file *file, uint64_t address);
Dwarf_Frame *object_debug_frame(struct object_file *file, uint64_t address);
