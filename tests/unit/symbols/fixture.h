/* Opens the built programs, and learns the truth about them from binutils and their sources. */
#pragma once

#include "base/buffer.h"
#include "symbols/object_file.h"
#include "unit.h"

#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define LOADER "/lib64/ld-linux-x86-64.so.2"

struct text {
    char chars[4096];
};

struct code_span {
    uint64_t address;
    uint64_t offset;
    uint64_t size;
};

/* A root with up to two files, each at every path that ends in its `suffix`. */
struct fake_root {
    struct {
        const char *suffix;
        const char *program;
    } files[2];
    unsigned opens;
};

PRINTF_LIKE(1) struct text text_of(const char *format, ...);
/* What a shell command prints, without the last newline. It runs among the programs. */
PRINTF_LIKE(1) struct text output_of(const char *format, ...);
/* "fill.c:12", for the line marked "line: MARK". */
struct text marked_line(const char *source, const char *mark);

/* `program` is a built program's name, or an absolute path. */
void read_program(const char *program, struct buffer *out);
int memory_file(const void *bytes, size_t size);
/* As if it were /opt/app/PROGRAM. `root` may be NULL. */
struct object_file *open_program(const char *program, struct fake_root *root);

struct code_span span_at(const char *program, uint64_t address);
/* The first symbol whose line in `nm -S` ends in a match of `pattern`. */
struct code_span span_of(const char *program, const char *pattern);
/* The instruction in `function` that writes the byte 1. */
struct code_span store_in(const char *program, const char *function);

/* "function file:line; function file:line", innermost first, with "?" for what is unknown. */
struct text name_at(struct object_file *file, uint64_t offset, bool is_return);
/* What name_at() gives for the store in fill.c. */
struct text full_fill_name(void);

#define ck_assert_text(actual, expected) \
    do { \
        struct text actual_text = (actual), expected_text = text_of("%s", expected); \
        ck_assert_str_eq(actual_text.chars, expected_text.chars); \
    } while (0)
