/* Capability sets as bit masks. They belong to a thread, so confine a process before it starts any.
 * Functions that change them return 0 or a negative errno. */
#pragma once

#include <stdint.h>
#include <sys/capability.h>

#define CAPABILITY(name) (UINT64_C(1) << (name))

uint64_t capabilities_effective(void);
/* Gives up for good what is in neither set. What is only in `reserve` has no effect until a later call
 * names it in `active`. Capabilities that the thread does not have are left out. */
int capabilities_keep(uint64_t active, uint64_t reserve);
/* Keeps any program that this one executes from gaining what is not in `kept`. */
int capabilities_bound(uint64_t kept);
