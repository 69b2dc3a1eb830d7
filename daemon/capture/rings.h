/* Reads the per-CPU ring buffers and fault rings as one stream in time order. */
#pragma once

#include "base/macros.h"
#include "records.h"

struct rings;

/* `record` is in the ring and lasts only for the call. */
typedef void record_handler(void *context, const struct record *record, size_t size, uint32_t cpu);

/* The mapped arrays of bpf/fault_ring.h. */
struct fault_rings {
    const char *blocks;
    struct cpu_counters *cpus;
};

/* Creates a ring buffer for each CPU and puts it into the map `outer_fd`. */
int rings_new(int outer_fd, const struct fault_rings *faults, uint32_t cpu_count, size_t size,
              struct rings **out);
void rings_free(struct rings *rings);
DEFINE_AUTO(struct rings *, rings_free)

/* Readable when a producer asks for a drain. */
int rings_fd(const struct rings *rings);

/*
 * Hands over the records stamped up to `watermark`, which must be a time read before this call: whatever
 * caused such a record was then already in a ring. Returns false if a half-written record stopped it early.
 */
bool rings_drain(struct rings *rings, uint64_t watermark, record_handler *handle, void *context);
