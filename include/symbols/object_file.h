/*
 * An object file is one untrusted ELF file, with the debug files that belong to it. It gives the name and the
 * unwind rule of an instruction. It never uses the network, and opens no path itself. Opening returns 0 or a
 * negative errno, -ENOEXEC for a file that is not ELF. Lookups cannot fail: what a damaged file hides is
 * unknown.
 */
#pragma once

#include "base/macros.h"
#include "symbols/code_name.h"
#include "symbols/unwind_rule.h"

#define BUILD_ID_FOLDER "/usr/lib/debug/.build-id/"
#define CONTENT_HASH_PREFIX "xxh3:"

struct object_file;

/* Opens a candidate debug file by its absolute path in the object's own root: an fd, or a negative errno. */
struct debug_opener {
    int (*open)(void *context, const char *path);
    void *context;
};

/* Takes `fd`, also on failure. Reads little: symbols, debug files and unwind data load on first use. */
int object_file_open(int fd, const char *path, struct debug_opener opener, struct object_file **out);
/* This process's own vDSO. */
int object_file_open_vdso(struct object_file **out);
void object_file_free(struct object_file *file);
DEFINE_AUTO(struct object_file *, object_file_free)

/* Leaves the pages of its files to the page cache, until they are read again. */
void object_file_unmap_pages(struct object_file *file);

/* The build ID in hex, else "xxh3:" and a hash of the content. NULL if neither can be had. */
const char *object_file_identity(struct object_file *file);

/* `offset` is a file offset. A return address is named by the call before it, and gets no instruction. */
void object_file_name(struct object_file *file, uint64_t offset, bool is_return, struct code_name *out);
void object_file_rule(struct object_file *file, uint64_t offset, bool is_return, struct unwind_rule *out);
/* By ELF virtual address, which also works in a separate debug file, whose offsets are not the object's. */
void object_file_name_address(struct object_file *file, uint64_t address, bool is_return,
                              struct code_name *out);

struct object_section {
    const char *name;
    uint64_t offset;
    uint64_t size;
};

/* The index-th section that is loaded from the file; false after the last. */
bool object_file_section(struct object_file *file, unsigned index, struct object_section *out);

struct object_symbol {
    uint64_t address; /* the ELF virtual address */
    uint64_t size;
    uint64_t offset; /* in the file; 0 if it has no bytes there */
};

/* A symbol that the file defines for the loader. Stripping leaves these. */
bool object_file_export(struct object_file *file, const char *name, struct object_symbol *out);
/* The code around an ELF virtual address that has one unwind rule. */
bool object_file_unwind_span(struct object_file *file, uint64_t address, struct object_symbol *out);
/* The file's bytes from an ELF virtual address to the end of its segment, or NULL. */
const uint8_t *object_file_bytes(struct object_file *file, uint64_t address, size_t *size);
/* The ELF virtual address that file offset 0 would have, going by the segment with the file's code. */
uint64_t object_file_code_origin(struct object_file *file);
/* The pointer that the loader leaves at `address`, with the file loaded at 0. */
uint64_t object_file_pointer(struct object_file *file, uint64_t address);
