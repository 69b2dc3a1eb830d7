/*
 * The software perf events, one on each CPU, that run a program at a fault's start or end. Opening them needs
 * the privileges of the set-up, so after that only the helper does it. Functions return 0 or a negative
 * errno.
 */
#pragma once

#include "base/macros.h"

struct fault_events;

enum fault_moment {
    FAULT_START,
    FAULT_MINOR_END,
    FAULT_MAJOR_END,
};

enum event_state {
    EVENTS_OFF,
    EVENTS_ON_UNLESS_ISOLATED,
    EVENTS_ON,
};

/* 0 if the kernel allows such events. */
int fault_events_probe(void);
/* Turns them on. Offline CPUs get none. */
int fault_events_new(enum fault_moment moment, int program_fd, uint32_t cpu_count, struct fault_events **out);
/* Also gives new events to the CPUs that have come online since. It logs what fails. */
void fault_events_set(struct fault_events *events, enum event_state state);
/* An event ends when the last process that holds it frees it. */
void fault_events_free(struct fault_events *events);
DEFINE_AUTO(struct fault_events *, fault_events_free)
