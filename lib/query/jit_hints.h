/* A hint is a note that tells how to get names for a runtime's generated code. */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"

/* The runtimes whose generated code has no name in this fault's stack, as bits. Combine several with |. */
unsigned jit_hints_for(const struct profile *profile, const struct fault_row *fault);
void answer_add_jit_hints(struct answer *answer, unsigned hints);
