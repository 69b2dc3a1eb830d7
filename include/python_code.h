/* What the kernel side and the workers both know about CPython. A version is its minor number. */
#pragma once

#include <linux/types.h>

#define PYTHON_OLDEST 9
#define PYTHON_NEWEST 14

#define PYTHON_MAX_STRING_SIZE 1024
#define PYTHON_MAX_TABLE_SIZE 16384
#define PYTHON_NOT_STARTED 0xffffffffU /* the offset of a frame that has run no instruction */

/* A part of a code object. Its size is 0 if it could not be read. */
struct python_part {
    __u16 size;
    __u16 width; /* of a string's characters: 1, 2 or 4 bytes */
};

enum python_part_index {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_LINE_TABLE,     /* only its start, if it is too long */
    PYTHON_QUALIFIED_NAME, /* before 3.11, that of a function that runs the code */
    PYTHON_PARTS,
};

/* The copy of a code object. The bytes of its parts follow, in order. */
struct python_code {
    __u32 version;
    __s32 first_line;
    struct python_part parts[PYTHON_PARTS];
};
