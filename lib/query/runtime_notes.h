/* Says so where a stack runs through a runtime whose own frames we cannot read. */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"

/* The object of such a runtime in this fault's stack, or NULL. */
const struct object_row *unsupported_runtime_in(const struct profile *profile, const struct fault_row *fault);
void answer_add_runtime_note(struct answer *answer, const struct profile *profile,
                             const struct object_row *object);
