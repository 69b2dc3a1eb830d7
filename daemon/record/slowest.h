/* The slowest faults seen so far, up to a fixed number. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

struct slow_fault {
    struct fault_row fault;
    uint64_t address;
    uint64_t wait_ns;
    int lock_holder; /* a system call's number, or -1 */
};

/* Set `capacity` and zero the rest. */
struct slowest {
    struct buffer faults;
    size_t capacity;
    size_t fastest;    /* its index, once full */
    uint64_t least_ns; /* to get in */
};

void slowest_add(struct slowest *slowest, const struct slow_fault *fault);
void slowest_visit(struct slowest *slowest, root_visitor *visitor, void *state);
void slowest_export(const struct slowest *slowest, struct profile *profile);
void visit_fault_row(struct fault_row *fault, root_visitor *visitor, void *state);
