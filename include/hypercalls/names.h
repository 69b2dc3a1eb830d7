/* The names of the standard hypercalls. */
#pragma once

#include <stdint.h>

/* "kvm", "hyperv" or "xen"; NULL for another value of enum hypercall_abi. */
const char *hypercall_abi_word(unsigned abi);
/* Its tracepoint, such as "kvm_hv_hypercall"; "hypercall" for an unknown ABI. */
const char *hypercall_event_name(unsigned abi);
/* As that ABI's headers spell it, or NULL. */
const char *hypercall_name(unsigned abi, uint64_t nr);
