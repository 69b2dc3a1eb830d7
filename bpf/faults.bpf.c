/* The profiler's BPF object. A program's name says when it is loaded: see daemon/capture/programs.c. */
#include "loading.h"

/* bpf_core_type_id_kernel() would give an ID in the copy that daemon/capture/used_types.c makes. */
#define WORDS_TYPE_ID WORDS_TYPE_PLACEHOLDER

#include "call_hooks.h"
#include "faults.h"
#include "kernel_names.h"
#include "lifecycle.h"
#include "lock_hooks.h"
#include "timing.h"
#include "waits.h"

const char declared_licence[] SEC("license") = PROGRAM_LICENCE;
