/* CPython. The kernel side, in bpf/python.h, walks its frames. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime python_runtime;
