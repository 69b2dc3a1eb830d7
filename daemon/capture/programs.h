/* Chooses the BPF programs that suit this kernel and these options. */
#pragma once

#include "base/error.h"
#include "capture/kernel.h"
#include "records.h"

#include <stdbool.h>
#include <stdint.h>

struct bpf_object;

/* Completes `settings`. Every system call is hooked only if `hook_calls`, or where nothing else will do. */
int programs_choose(struct bpf_object *object, const struct kernel *kernel, bool hook_calls,
                    struct capture_settings *settings, struct error *error);

/*
 * The kernel skips a program that is already running on its CPU, which from Linux 7.0 happens whenever one is
 * preempted. Faults that go unseen that way are found by their counts, and forks and exits by a second hook.
 */
struct skipped_programs {
    uint64_t calls; /* a release or an origin may be missing */
    uint64_t waits; /* a wait may be missing */
    uint64_t others;
};

struct skipped_programs programs_skipped(const struct bpf_object *object);
