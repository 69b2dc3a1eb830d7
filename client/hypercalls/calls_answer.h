/* faultctl hypercalls --calls. */
#pragma once

#include "cli/call.h"

int answer_with_calls(struct call *call);
