/* A KVM virtual machine in long mode, whose vCPUs carry out lists of actions. */
#pragma once

#define ACTION_HALT 0
#define ACTION_HYPERCALL 1
#define ACTION_TOUCH 2 /* writes to rbx pages from address rax */

#ifndef __ASSEMBLER__
#include <stdint.h>

#define VCPU_COUNT 2
#define MAX_ACTIONS 200000

struct action {
    uint64_t kind, rax, rbx, rcx, rdx, rsi, rdi, r8, r10;
};

struct vcpu {
    int fd;
    struct kvm_run *run;
    struct action *actions;
};

/* Guest memory from 64 MiB to 256 MiB is left untouched. `abi` is "kvm", "hyperv" or "xen". */
void machine_create(const char *abi, struct vcpu vcpus[VCPU_COUNT]);
void vcpu_run_until_halt(const struct vcpu *vcpu);
#endif
