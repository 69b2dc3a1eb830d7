/* The software perf events that tell of a fault's start or end, on each CPU. */
#pragma once

#include "base/macros.h"

struct fault_events;
struct bpf_program;

enum fault_moment {
    FAULT_START,
    FAULT_END,
};

/* 0 if the kernel allows such events. */
int fault_events_probe(void);
/* Runs `program` on each event. Offline CPUs get none. */
int fault_events_new(enum fault_moment moment, const struct bpf_program *program, uint32_t cpu_count,
                     struct fault_events **out);
/* Gives new events to the CPUs that have come online since. It needs the privileges of the set-up. */
void fault_events_renew(struct fault_events *events);
void fault_events_free(struct fault_events *events);
DEFINE_AUTO(struct fault_events *, fault_events_free)
