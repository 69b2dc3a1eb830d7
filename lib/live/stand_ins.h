/*
 * The plainer rows that stand in for folded ones. Those of exited processes belong to their program and have
 * no addresses, since each run lies at its own. Each function adds a stand-in to the profile if it is new,
 * and returns its id. A failure gives 0 and is left in profile_error().
 */
#pragma once

#include "model/profile.h"

/* Each array is indexed by the id of a row that was there at the start, and gives its stand-in or 0. */
struct stand_ins {
    struct profile *profile;
    uint32_t *frames;
    uint32_t *stacks;
};

/* Returns 0 or -ENOMEM. */
int stand_ins_init(struct stand_ins *stand_ins, struct profile *profile);
void stand_ins_release(struct stand_ins *stand_ins);

/* The same place, without its address. */
uint32_t stand_in_frame(struct stand_ins *stand_ins, uint32_t frame);
uint32_t stand_in_stack(struct stand_ins *stand_ins, uint32_t stack);
/* For the threads of `like.process` that have its name and cgroup. A main thread keeps its id. */
uint32_t stand_in_thread(struct stand_ins *stand_ins, struct thread_row like);
/* For the mappings of `like.process` that have its name, file, origin and permissions. */
uint32_t stand_in_mapping(struct stand_ins *stand_ins, struct mapping_row like);
/* For the releases of `like.process` that have its stack and call. It starts with no calls. */
uint32_t stand_in_release(struct stand_ins *stand_ins, struct release_row like);
