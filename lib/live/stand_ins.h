/* Rows that stand for all exited processes of one name and owner, so that folding keeps who and where. */
#pragma once

#include "model/profile.h"

/* Zeroed, it applies to nothing. Each array is indexed by the id of a row, and gives its stand-in or 0. */
struct stand_ins {
    uint32_t *threads;
    uint32_t *frames;
    uint32_t *stacks;
    bool is_needed;
};

/*
 * Adds the rows to `profile`, where nothing refers to them yet. With `whole`, only processes with few faults
 * get one, and their stacks do too.
 */
int stand_ins_prepare(struct stand_ins *stand_ins, struct profile *profile, bool whole);
void stand_ins_release(struct stand_ins *stand_ins);
/* Moves the fault to its stand-ins. False if its thread has none. */
bool stand_ins_apply(const struct stand_ins *stand_ins, struct fault_row *fault);
