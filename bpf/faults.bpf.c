/* The profiler's BPF object. A program's name says when it is loaded: see daemon/capture/programs.c. */
#include "faults.h"
#include "call_hooks.h"
#include "kernel_names.h"
#include "lifecycle.h"
#include "lock_hooks.h"
#include "timing.h"
#include "waits.h"

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
const char declared_licence[] SEC("license") = "Dual BSD/GPL";
