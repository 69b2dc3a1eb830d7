/*
 * Keeps the latest sample of each site, to stand for the faults that the budget skips there. Samples fall at
 * random, so each stack and duration is lent in proportion to how often it occurs.
 */
#pragma once

#include "record/state.h"

struct sample {
    struct fault_end_record end;
    uint32_t stack;
};

int samples_new(uint32_t most, struct samples **out);
void samples_free(struct samples *samples);
void samples_visit(struct samples *samples, root_visitor *visitor, void *state);

/* Both concern the thread's open fault. */
void samples_offer(struct recorder *recorder, const struct thread *thread,
                   const struct fault_end_record *end);
bool samples_find(struct recorder *recorder, const struct thread *thread, struct sample *sample);
