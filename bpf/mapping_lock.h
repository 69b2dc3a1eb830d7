/* Finds who is changing the current process's mappings, and in which system call. */
#pragma once

#include "arch.h"
#include "reads.h"

#define RWSEM_READER_OWNED 0x1
#define RWSEM_FLAGS 0x7
#define SYSTEM_CALL_LIMIT 1024

/* NULL if the lock is free, or held by readers. */
static __always_inline struct task_struct *mapping_lock_writer(void)
{
    __u64 owner = bpf_get_current_task_btf()->mm->mmap_lock.owner.counter;

    return owner & RWSEM_READER_OWNED ? NULL : (void *)(owner & ~RWSEM_FLAGS);
}

/* -1 if it is in none. Its registers lie as far into its kernel stack as ours do. */
static __always_inline __s16 call_of_task(struct task_struct *other)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 own_registers = plain_address((void *)bpf_task_pt_regs(task));

    if (!other || BPF_CORE_READ(other, flags) & PF_KTHREAD)
        return -1;
    struct pt_regs *regs = BPF_CORE_READ(other, stack) + (own_registers - (__u64)BPF_CORE_READ(task, stack));
    __u64 call = BPF_CORE_READ(regs, REG_CALL_NUMBER);
    return call < SYSTEM_CALL_LIMIT ? call : -1;
}
