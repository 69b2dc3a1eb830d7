/* What is known about one instruction. The strings last until the next call on whatever filled them in. */
#pragma once

#include <stdint.h>

#define CODE_NAME_MAX_LEVELS 32
#define CODE_NAME_MAX_TEXT 2048

struct code_level {
    const char *function; /* demangled; NULL if unknown */
    const char *source;   /* "file:line"; NULL if unknown */
};

/* Each string is shorter than CODE_NAME_MAX_TEXT. */
struct code_name {
    unsigned level_count;                           /* 0 if nothing is known */
    struct code_level levels[CODE_NAME_MAX_LEVELS]; /* innermost first; all but the last were inlined */
    const char *instruction;                        /* Intel syntax; NULL if unknown */
    uint64_t address;                               /* the ELF virtual address; 0 if unknown */
};
