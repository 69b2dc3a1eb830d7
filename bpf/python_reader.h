/* What the steps that read one stack's Python code share. It is too large for the BPF stack. */
#pragma once

#include "python_layouts.h"
#include "stacks.h"
#include "user_views.h"

#define PYTHON_SEARCHED_WORDS 0x4000 /* at most, for one stack */

struct python_reader {
    struct user_view view;
    struct python_layout layout;
    struct record head;
    __u32 version;
    __u32 slot;
    __u64 seed;
    __u64 sent_bytes;
    /* The frame in hand, and its code object. */
    __u64 frame;
    __u64 code;
    __u64 id;
    __u32 first_traceable;
    __s32 first_line; /* this and the parts only while the code is being sent */
    __u64 parts[PYTHON_PARTS];
    __u64 hashed_file, file_hash; /* frames in a row often share their file */
    /* The part in hand. */
    __u64 from, left;
    __u32 width;
    __u32 copied;
    struct {
        __u64 at, end, words_left;
    } search; /* of the native stack, for functions */
};
