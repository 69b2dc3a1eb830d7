/*
 * Frames and stacks as answers show them. An inlined function gets a frame of its own, and code without a
 * name is called object+0xoffset.
 */
#pragma once

#include "model/profile.h"

struct shown_frame {
    uint32_t frame; /* its frame_row, for the ip and the place */
    text_id function;
    text_id source;
    text_id object;
    uint8_t kind; /* its object's: enum object_kind */
    bool inlined;
};

struct frame_walk {
    struct profile *profile;
    uint32_t frame;
    uint32_t symbol;
    uint32_t rest;
};

/* Walks `stack` innermost first; where that is 0, just `frame`. */
struct frame_walk frame_walk_start(struct profile *profile, uint32_t stack, uint32_t frame);
bool frame_walk_next(struct frame_walk *walk, struct shown_frame *out);

/* The innermost function at `frame`. */
struct shown_frame frame_innermost(struct profile *profile, uint32_t frame);
/*
 * The innermost frame outside the kernel, the language runtimes, the loader and allocators; zeros if none.
 * Where a runtime's frames show whose code is whose, the user's own comes before what is installed.
 */
struct shown_frame frame_caller(struct profile *profile, uint32_t stack, uint32_t frame);

/* For callers that judge each frame only once. `caller` is the innermost frame of the highest rank above 0.
 */
#define HIGHEST_CALLER_RANK 4
bool stack_has_runtime_frames(const struct profile *profile, uint32_t stack);
/* The best of the functions at `frame`, and its rank. */
unsigned frame_caller_rank(struct profile *profile, uint32_t frame, bool among_runtime_frames,
                           struct shown_frame *out);
