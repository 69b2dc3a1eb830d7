/* Chooses the BPF programs that suit this kernel and these options. */
#pragma once

#include "base/error.h"
#include "records.h"

#include <stdbool.h>
#include <stdint.h>

struct bpf_object;

/* Completes `settings`. Every system call is hooked only if `hook_calls`, or where nothing else will do. */
int programs_choose(struct bpf_object *object, bool hook_calls, struct capture_settings *settings,
                    struct error *error);
/* How often the kernel has skipped a program that follows mappings, as it was already running on that CPU. */
uint64_t programs_skipped_calls(const struct bpf_object *object);
