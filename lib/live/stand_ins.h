/* Rows that stand for all exited processes of one name and owner, so that folding keeps who and where. */
#pragma once

#include "model/profile.h"

/* Zeroed, it applies to nothing. */
struct stand_ins {
    uint32_t *threads; /* by thread id: its stand-in, or 0 */
    uint32_t *frames;  /* by frame id: the same place, without an address */
};

/* Adds the rows to `profile`, where nothing refers to them yet. */
int stand_ins_prepare(struct stand_ins *stand_ins, struct profile *profile);
void stand_ins_release(struct stand_ins *stand_ins);
/* Moves the fault to its stand-ins. False if its process lives, or is a stand-in itself. */
bool stand_ins_apply(const struct stand_ins *stand_ins, struct fault_row *fault);
