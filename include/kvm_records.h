/* What the KVM programs tell the daemon, through the same rings as records.h. */
#pragma once

#include "records.h"

enum record_abi { /* in the order of enum hypercall_abi */
    RECORD_ABI_KVM,
    RECORD_ABI_HYPERV,
    RECORD_ABI_XEN,
};

#define HYPERCALL_AFTER_LOSS 0x1

/* detail: enum record_abi. */
struct hypercall_record {
    struct record head;
    __u64 nr;
    __u64 arguments[4];
    __u32 vcpu_plus_one;
    __u32 unused;
};

/* KVM maps memory for a guest. detail: the size, as a power of two. */
struct guest_page_record {
    struct record head;
    __u64 address; /* guest-physical */
};

/* detail: 1 if the address is guest-physical. */
struct guest_fault_record {
    struct record head;
    __u64 address;
    __u32 vcpu_plus_one;
    __u32 unused;
};
