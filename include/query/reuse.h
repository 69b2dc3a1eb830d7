/*
 * An allocator hands out a page again after its first user has freed it, and that takes no fault. This tells
 * such memory from mappings that have one use from start to end.
 */
#pragma once

#include "model/profile.h"

#define REUSE_CAUTION \
    "an allocator reuses these pages without a fault, so the code shown touched them first, and other code " \
    "may " \
    "hold them now"

struct reuse;

/* Returns 0 or -ENOMEM. */
int reuse_new(struct profile *profile, struct reuse **out);
void reuse_free(struct reuse *reuse);
DEFINE_AUTO(struct reuse *, reuse_free)

/* For a holding, as holding_as_fault() gives it. */
bool reuse_is_possible(const struct reuse *reuse, const struct fault_row *holding);
