/* The HotSpot JVM. The kernel side, in bpf/hotspot.h, copies what its frames need. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime hotspot_runtime;

bool hotspot_probe(struct object_file *file, struct runtime_build *out);
void hotspot_name_method(struct runtime_code code, struct buffer *function, struct buffer *source);
