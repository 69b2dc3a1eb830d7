/* Mirrors each CPU's stack shadow and unwinds it into the profile's frames and stacks. */
#pragma once

#include "record/state.h"

int stacks_new(uint32_t cpu_count, struct stacks **out);
void stacks_free(struct stacks *stacks);
void stacks_take_bytes(struct stacks *stacks, const struct record *record, size_t size, uint32_t cpu);
void stacks_take_kernel_frames(struct stacks *stacks, const struct kernel_stack_record *record, uint32_t cpu);
void stacks_forget_rows(struct stacks *stacks);

struct stack_request {
    const struct record *head;
    const struct user_stack *user;
    const struct fault_record *fault; /* NULL for a system call */
    uint32_t cpu;
};

/* These return -EAGAIN while a worker is being asked, unless the recorder is impatient. */
int stacks_resolve(struct recorder *recorder, struct process *process, const struct stack_request *request,
                   uint32_t *stack);

struct code_address {
    uint64_t ip;
    bool is_return;
    uint64_t time;
};

/* Lowers `valid_until_ns` for generated code, whose name can change. */
int frame_of_user_code(struct recorder *recorder, struct process *process, struct code_address code,
                       uint32_t *frame, int64_t *valid_until_ns);
uint32_t frame_of_kernel_code(struct recorder *recorder, uint64_t ip, bool is_return);
