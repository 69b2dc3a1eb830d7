/* Puts a runtime's frames that are not on the native stack, such as Python's, among the native ones. */
#pragma once

#include "record/places.h"

struct runtime_frames;

/* `finder` must outlive it. Returns 0 or -ENOMEM. */
int runtime_frames_new(const struct place_finder *finder, uint32_t cpu_count, struct runtime_frames **out);
void runtime_frames_free(struct runtime_frames *frames);
void runtime_frames_take(struct runtime_frames *frames, const struct runtime_frames_record *record,
                         size_t size, uint32_t cpu);
/* After a fold. */
void runtime_frames_forget_rows(struct runtime_frames *frames);

/* The frames that came for one fault or call. */
struct found_frames {
    struct record head;
    uint64_t id;
    size_t count;
    struct runtime_position *positions;
};

/* NULL if none came with this id. */
const struct found_frames *runtime_frames_for(const struct runtime_frames *frames, uint64_t id, uint32_t cpu);
/* For a process that runs a runtime's code, but for which no frames came. It may not have been recognized. */
void runtime_frames_missed(struct runtime_frames *frames, const struct process *process);

struct native_frame {
    uint64_t address; /* within its instruction */
    uint64_t sp;
    uint32_t frame;
};

/* Frames, innermost first. */
struct frame_list {
    uint32_t *frames;
    size_t count, capacity;
    bool complete;
};

/*
 * Fills `out`, whose `complete` is at first the native stack's. The frames that a native call of the
 * interpreter runs take its place, unless it is the innermost frame. False if they are not to be trusted.
 */
bool runtime_frames_merge(struct runtime_frames *frames, const struct process *process,
                          const struct found_frames *found, const struct native_frame *native, size_t count,
                          struct frame_list *out);
