/* Finds out whether a file holds CPython's interpreter, and which. It needs only what stripping leaves. */
#pragma once

#include "runtimes/runtime.h"

bool python_probe(struct object_file *file, struct runtime_build *out);
