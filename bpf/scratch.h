/* Per-CPU room for records of variable size, and paths built in it. */
#pragma once

#include "kernel.h"
#include "records.h"

/* One program can interrupt or preempt another on a CPU but never itself, so each has a slot. */
enum slot {
    SLOT_FAULT, /* shared by the programs that run with interrupts or preemption off */
    SLOT_CALL,
    SLOT_EXEC,
    SLOT_FORK,
    SLOT_EXIT,
    SLOT_KVM,
    SLOT_FILE,
    SLOT_COUNT,
};

#define NAME_SIZE 256
#define PATH_MAX_DEPTH 128

struct scratch {
    union {
        struct {
            struct thread_record thread;
            char thread_path[RECORD_PATH_SIZE];
        };
        struct {
            struct mapping_record mapping;
            char mapping_path[RECORD_PATH_SIZE];
        };
        struct setting_record setting;
    };
    /* Too large for the stack, of which a whole chain of BPF functions has 512 bytes. */
    struct call_record call;
    struct stack_fault_record late_fault;
    char name[NAME_SIZE];
    char path[2 * RECORD_PATH_SIZE]; /* grows down from the middle */
    __u32 path_size;
    __u64 inode; /* of the file that is being copied */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLOT_COUNT);
    __type(key, __u32);
    __type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_of(__u32 slot)
{
    return bpf_map_lookup_elem(&scratches, &slot);
}

/* Puts "/name" before the path so far. Global functions, such as this, are verified once and not per call. */
__noinline int path_prepend(struct scratch *scratch, __u64 name)
{
    if (!scratch)
        return false;
    __u64 size = bpf_probe_read_kernel_str(scratch->name, NAME_SIZE, (void *)name);
    if (size - 1 >= NAME_SIZE || scratch->path_size + size >= RECORD_PATH_SIZE)
        return false;

    scratch->path_size += size;
    char *start = &scratch->path[(RECORD_PATH_SIZE - scratch->path_size) & (RECORD_PATH_SIZE - 1)];
    start[0] = '/';
    size--;
    OPAQUE(size);
    bpf_probe_read_kernel(start + 1, size & (NAME_SIZE - 1), scratch->name);
    return true;
}

/* Moves the path to `to`, and returns its size. */
static __always_inline __u64 path_finish(struct scratch *scratch, char *to)
{
    __u64 size = scratch->path_size & (RECORD_PATH_SIZE - 1);

    bpf_probe_read_kernel(to, size, &scratch->path[RECORD_PATH_SIZE - size]);
    return size;
}
