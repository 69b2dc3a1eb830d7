/* Names a position in the copy of a code object. Any bytes are safe to pass. */
#pragma once

#include "runtimes/runtime.h"

void python_name_code(struct runtime_code code, struct buffer *function, struct buffer *source);
