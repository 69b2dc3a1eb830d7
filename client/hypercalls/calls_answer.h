/*
 * faultctl hypercalls --calls: a guest's function calls, paired from its hypercalls. Returns 0, or a negative
 * errno with the call's error set.
 */
#pragma once

#include "cli/call.h"

int answer_with_calls(struct call *call);
