/* The function table that Go 1.18 and later keep in every program, stripped or not. */
#pragma once

#include "elf_image.h"
#include "levels.h"

struct go_bytes {
    const uint8_t *data;
    size_t size;
};

struct go_table {
    uint64_t text;
    uint64_t function_count; /* 0 if the file has no table */
    unsigned quantum;
    bool is_1_20; /* the layout of Go 1.20 and later */
    struct go_bytes names, units, files, values, functions, function_data;
};

struct go_frame {
    const char *function;
    int32_t size; /* how far the stack pointer has moved since the entry */
    bool switches_stack;
};

void go_table_load(struct go_table *table, const struct elf_image *image);
/* Each is false for an address outside Go's code. */
bool go_table_name(const struct go_table *table, uint64_t address, struct levels *out);
bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *out);
