/* Finds the line that a user of Python or Java can change, which may lie under many frames of libraries. */
#pragma once

#include "answer/answer.h"

/* The index of the innermost of a runtime's frames that is the user's own, or the stack's count. */
size_t users_frame_index(const struct row_list *stack);
