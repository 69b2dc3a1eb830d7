/* Where each version of CPython keeps what a walk reads. The offsets are those of its 64-bit headers. */
#pragma once

#include "python_code.h"

#define PYTHON_OWNED_BY_GENERATOR 1
/* This or more, from 3.12: no frame of Python's, but where a native call began. */
#define PYTHON_OWNED_BY_C_STACK 3
#define PYTHON_POINTER_TAGS 3ULL

#define PYTHON_OBJECT_ALIGNMENT 16
#define PYTHON_TYPE_OFFSET 8
#define PYTHON_TYPE_NAME_OFFSET 24
#define PYTHON_TYPE_SIZE_OFFSET 32 /* the size of its objects */
#define PYTHON_OLD_FLAGS_WORD 32   /* before 3.11, its high half is a code object's flags */
#define PYTHON_IS_FUNCTION 0x1     /* and no module or class body */

/* Of both `bytes` and `str`. */
#define PYTHON_LENGTH_OFFSET 16
#define PYTHON_HASH_OFFSET 24
#define PYTHON_NO_HASH (-1ULL)
#define PYTHON_BYTES_OFFSET 32
#define PYTHON_STATE_OFFSET 32
#define PYTHON_HEAD_SIZE 40 /* up to the end of the state */
#define PYTHON_STATE_WIDTH(state) ((state) >> 2 & 0x7)
#define PYTHON_STATE_COMPACT 0x20 /* its characters follow it */
#define PYTHON_STATE_ASCII 0x40

/* A field that a version lacks is 0. */
struct python_layout {
    struct {
        __u8 thread_id, frame, c_frame;
    } thread;
    struct {
        __u8 frame, previous;
    } c_frame; /* a native call's own record, on its stack */
    struct {
        __u8 size, previous, code, instruction;
        __u8 owner;        /* in 3.11 the byte before it marks the first frame of a native call */
        __u16 object_size; /* before 3.11, when frames were objects */
    } frame;
    struct {
        __u8 size, parts[PYTHON_PARTS], first_line, version, first_traceable;
    } code; /* from 3.11 its bytecode follows it */
    struct {
        __u8 ascii_size, size;
    } string;
    struct {
        __u8 size, code, name;
        __u8 version; /* in 3.11, where a frame starts with its function */
    } function;
    struct {
        __u8 in_frame, name;
    } generator;
};

static const struct python_layout python_layouts[PYTHON_NEWEST - PYTHON_OLDEST + 1] = {
    {/* 3.9 */
     .thread = {.thread_id = 176, .frame = 24},
     .frame = {.size = 112, .previous = 24, .code = 32, .instruction = 104, .object_size = 368},
     .code = {.size = 176, .parts = {112, 104, 120}, .first_line = 40},
     .string = {48, 72},
     .function = {.size = 112, .code = 16, .name = 104},
     .generator = {.in_frame = 96, .name = 56}},
    {/* 3.10 */
     .thread = {.thread_id = 176, .frame = 24, .c_frame = 48},
     .c_frame = {.previous = 8},
     .frame = {.size = 104, .previous = 24, .code = 32, .instruction = 96, .object_size = 360},
     .code = {.size = 176, .parts = {112, 104, 120}, .first_line = 40},
     .string = {48, 72},
     .function = {.size = 56, .code = 48, .name = 40},
     .generator = {.in_frame = 88, .name = 48}},
    {/* 3.11 */
     .thread = {.thread_id = 152, .c_frame = 56},
     .c_frame = {.frame = 8, .previous = 16},
     .frame = {.size = 72, .previous = 48, .code = 32, .instruction = 56, .owner = 69},
     .code = {.size = 184, .parts = {120, 112, 136, 128}, .first_line = 72, .first_traceable = 168},
     .string = {48, 72},
     .function = {.version = 128}},
    {/* 3.12 */
     .thread = {.thread_id = 136, .c_frame = 56},
     .frame = {.size = 72, .previous = 8, .instruction = 56, .owner = 70},
     .code = {.size = 192,
              .parts = {120, 112, 136, 128},
              .first_line = 68,
              .version = 92,
              .first_traceable = 176},
     .string = {40, 56}},
    {/* 3.13 */
     .thread = {.thread_id = 152, .frame = 72},
     .frame = {.size = 72, .previous = 8, .instruction = 56, .owner = 70},
     .code = {.size = 200,
              .parts = {120, 112, 136, 128},
              .first_line = 68,
              .version = 92,
              .first_traceable = 184},
     .string = {40, 56}},
    {/* 3.14 */
     .thread = {.thread_id = 152, .frame = 72},
     .frame = {.size = 80, .previous = 8, .instruction = 56, .owner = 74},
     .code = {.size = 208,
              .parts = {120, 112, 136, 128},
              .first_line = 68,
              .version = 92,
              .first_traceable = 192},
     .string = {40, 56}},
};
