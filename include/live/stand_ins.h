/*
 * The plainer rows that stand in for folded ones. Those of exited processes belong to their program and have
 * no addresses, since each run lies at its own. Each function adds a stand-in to the profile if it is new,
 * and returns its id. A failure gives 0 and is left in profile_error().
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Set `profile`, and zero the rest. Each buffer has a uint32_t for a row's id: its stand-in, or 0. */
struct stand_ins {
    struct profile *profile;
    struct buffer frames_by_place, stacks;
};

void stand_ins_release(struct stand_ins *stand_ins);

/* A frame at that place, with no address. */
uint32_t stand_in_frame_at(struct stand_ins *stand_ins, uint32_t place);
/* The same place, without its address. */
uint32_t stand_in_frame(struct stand_ins *stand_ins, uint32_t frame);
/* Only its function, which many files can share. A frame that has no name yet keeps its place. */
uint32_t stand_in_function(struct stand_ins *stand_ins, uint32_t frame);
uint32_t stand_in_stack(struct stand_ins *stand_ins, uint32_t stack);
/* For the threads of `like.process` that have its name and cgroup. A main thread keeps its id. */
uint32_t stand_in_thread(struct stand_ins *stand_ins, struct thread_row like);
/* For the mappings of `like.process` that have its name, file, origin and permissions. */
uint32_t stand_in_mapping(struct stand_ins *stand_ins, struct mapping_row like);
/* For the releases of `like.process` that have its stack and call. It starts with no calls. */
uint32_t stand_in_release(struct stand_ins *stand_ins, struct release_row like);
