/* The profiler's BPF object. A program's name says when it is loaded: see daemon/capture/programs.c. */
#define USES_PLACEHOLDERS /* see reads.h */

#include "faults.h"
#include "call_hooks.h"
#include "kernel_names.h"
#include "lifecycle.h"
#include "lock_hooks.h"
#include "timing.h"
#include "waits.h"

const char declared_licence[] SEC("license") = PROGRAM_LICENCE;
