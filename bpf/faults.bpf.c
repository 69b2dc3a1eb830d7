/* The profiler's BPF object. Programs named timing_* and stacks_* are loaded only for that capture level. */
#include "faults.h"
#include "lifecycle.h"

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
const char declared_licence[] SEC("license") = "Dual BSD/GPL";
