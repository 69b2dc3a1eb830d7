/* Names the system calls that hold the mapping lock or take untraced faults. */
#pragma once

#include "model/profile.h"

/* 0 for a negative number. */
text_id call_name(struct profile *profile, int number);
/* The stack with one more frame, in the kernel, that is named after the call. */
uint32_t stack_in_call(struct profile *profile, uint32_t stack, int number);
