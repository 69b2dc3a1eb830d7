/* What the running kernel offers, going by its BTF. */
#pragma once

#include "base/error.h"
#include "base/macros.h"

#define TRACEPOINT_SECTION "tp_btf/"
#define MAX_TRACEPOINTS 8192

struct kernel {
    struct btf *btf;
    bool faults_lock_one_mapping;
    bool madvise_locks_one_mapping;
    bool allocates_anywhere;
    uint32_t cast_function; /* 0 if the kernel allows no direct reads: see bpf/reads.h */
    uint32_t words_type;
    uint32_t task_iterator_type;
    size_t tracepoint_count;
    struct {
        const char *name;
        uint32_t type;
    } tracepoints[MAX_TRACEPOINTS];
};

int kernel_new(struct kernel **out, struct error *error);
void kernel_free(struct kernel *kernel);
DEFINE_AUTO(struct kernel *, kernel_free)

/* The ID of the tracepoint's type, or 0 if the kernel has no such tracepoint. */
uint32_t kernel_tracepoint(const struct kernel *kernel, const char *name);
