/* Mirrors each CPU's shadow of the stack that it last sent, and unwinds it into the profile's frames and
 * stacks. */
#pragma once

#include "record/places.h"

struct stacks;

/* `finder` must outlive it. Returns 0 or a negative errno. */
int stacks_new(const struct place_finder *finder, uint32_t cpu_count, struct stacks **out);
void stacks_free(struct stacks *stacks);
void stacks_take_bytes(struct stacks *stacks, const struct record *record, size_t size, uint32_t cpu);
void stacks_take_kernel_frames(struct stacks *stacks, const struct kernel_stack_record *record, uint32_t cpu);
void stacks_take_runtime_frames(struct stacks *stacks, const struct runtime_frames_record *record,
                                size_t size, uint32_t cpu);
/* After a fold. */
void stacks_forget_rows(struct stacks *stacks);

struct stack_request {
    const struct record *head;
    const struct user_stack *user;
    const struct fault_record *fault; /* NULL for a system call */
    uint32_t cpu;
};

/* Returns 0, or -EAGAIN while a worker is being asked, if the finder may wait. */
int stacks_resolve(struct stacks *stacks, const struct process *process, const struct stack_request *request,
                   uint32_t *stack);
