/*
 * A runtime is a language's virtual machine whose own frames faultd shows among the native ones. Each has a
 * folder in lib/runtimes/. All that a runtime's files and memory hold is untrusted, so `probe` and
 * `name_code` run in the symbol workers.
 */
#pragma once

#include "base/buffer.h"
#include "model/rows.h"
#include "symbols/code_name.h"

struct object_file;

#define RUNTIME_DETAILS_SIZE 512
#define RUNTIME_LOOP_PARTS 2

/* Whose code a frame is. `caller` prefers the later ones. */
enum code_owner {
    OWNER_RUNTIME,
    OWNER_STANDARD_LIBRARY,
    OWNER_PACKAGE,
    OWNER_USER,
};

struct file_span {
    uint64_t offset;
    uint64_t size;
};

/* What a worker found in a file that holds a runtime. */
struct runtime_build {
    uint32_t kind;    /* the runtime's; 0 for any other file */
    uint32_t version; /* in the runtime's own terms; 0 for a version or build that we cannot read */
    struct file_span loop[RUNTIME_LOOP_PARTS]; /* the interpreter's code, for RUNTIME_CALL_UNPLACED */
    uint64_t details[RUNTIME_DETAILS_SIZE / sizeof(uint64_t)]; /* for the runtime's own use */
};

/* A function as the kernel side copied it from the runtime's memory, and a position in its bytecode. */
struct runtime_code {
    const void *bytes;
    uint32_t size;
    uint32_t offset;
};

struct runtime {
    enum object_kind kind;
    const char *language;
    const char *object;           /* the path of the object that holds its frames */
    const char *unsupported_note; /* follows the path of a version or build that we cannot read */

    /* Whether a native file is part of the runtime. */
    bool (*owns_object)(const char *path);
    enum code_owner (*owner_of)(const char *function, const char *source);

    /* Fills in the version and the details. False if the file does not hold this runtime. */
    bool (*probe)(struct object_file *file, struct runtime_build *out);
    /* Writes the function's name and "file:line". What is unknown or damaged stays empty. */
    void (*name_code)(struct runtime_code code, struct buffer *function, struct buffer *source);
};

/* NULL for a kind of object that is no runtime's. */
const struct runtime *runtime_of_kind(uint32_t kind);
const struct runtime *runtime_of_language(const char *language);
/* "native", "kernel", "jit", or a runtime's. */
const char *language_of_kind(uint32_t kind);
/* The runtime that a native file is part of, or NULL. */
const struct runtime *runtime_owning(const char *path);
void runtimes_probe(struct object_file *file, struct runtime_build *out);
