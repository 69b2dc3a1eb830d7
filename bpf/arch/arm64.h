/* arm64, whose kernels are built for pages of 4, 16 or 64 KiB. */
#pragma once

#include "../reads.h"
#include "arm64_access.h"

#include <asm/unistd.h>

#define PAGE_SHIFT ((__u64)settings.page_shift)
#define PSTATE_32_BIT 0x10
#define PSTATE_LEVEL 0xc

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs {
    __u64 regs[31], sp, pc, pstate, orig_x0;
    __s32 syscallno;
};
struct thread_struct___arm64 {
    struct {
        unsigned long tp_value;
    } uw;
};
struct task_struct___arm64 {
    struct thread_struct___arm64 thread;
};
#pragma clang attribute pop

/* Fields of struct pt_regs. The arguments are those of a system call that has ended. */
#define REG_IP pc
#define REG_GOROUTINE regs[28]
#define REG_CALL_NUMBER syscallno
#define REG_ARGUMENT_1 orig_x0
#define REG_ARGUMENT_2 regs[1]
#define REG_ARGUMENT_3 regs[2]
#define REG_ARGUMENT_4 regs[3]
#define REG_ARGUMENT_5 regs[4]
#define UNWIND_REGISTERS(r) \
    (r)->sp, (r)->regs[29], (r)->regs[30], (r)->regs[9], (r)->regs[11], (r)->regs[12], (r)->regs[15], \
        (r)->regs[19], (r)->regs[20], (r)->regs[21], (r)->regs[22], (r)->regs[23], (r)->regs[24], \
        (r)->regs[25], (r)->regs[26], (r)->regs[27]
#define FOLLOWS_GO_SWITCHES false

/* What a perf event's program is given. */
struct fault_event {
    __u64 general[31], sp, ip, pstate;
    __u64 period, address;
};

static __always_inline bool event_is_in_kernel(const struct fault_event *event)
{
    __u64 pstate = event->pstate;

    return !(pstate & PSTATE_32_BIT) && pstate & PSTATE_LEVEL;
}

static __always_inline bool is_32_bit(const struct pt_regs *regs)
{
    return regs->pstate & PSTATE_32_BIT;
}

static __always_inline __u8 instruction_access(__u64 ip, bool in_kernel)
{
    __u32 word = 0;

    if (in_kernel)
        bpf_probe_read_kernel(&word, sizeof(word), (void *)ip);
    else if (!is_32_bit((void *)bpf_task_pt_regs(bpf_get_current_task_btf())))
        bpf_probe_read_user(&word, sizeof(word), (void *)ip);
    switch (arm64_access_of(word)) {
    case ARM64_READS:
        return 0;
    case ARM64_WRITES:
        return ACCESS_WRITE;
    case ARM64_UPDATES:
        return ACCESS_WRITE | ACCESS_UNSURE;
    default:
        return ACCESS_UNSURE;
    }
}

/* The top byte of a user address is the program's own. */
static __always_inline __u64 untagged(__u64 address)
{
    return address << 8 >> 8;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
    return ((struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

/*
 * Where glibc keeps the thread's first pthread keys, and where musl keeps a pointer to its own. The size of
 * glibc's block below the thread pointer varies, but the kernel knows a list in it.
 */
static __always_inline __u64 glibc_thread_keys(struct task_struct *task)
{
    return read_kernel_word((void *)bpf_get_current_task() + bpf_core_field_offset(task->robust_list)) + 0x30;
}

static __always_inline __u64 musl_thread_keys(struct task_struct *task)
{
    return thread_pointer(task) - 0x58;
}

static __always_inline __u64 call_number(const struct pt_regs *regs)
{
    return regs->syscallno;
}

static __always_inline bool may_fork(__u64 number)
{
    return number == __NR_clone || number == __NR_clone3;
}

static __always_inline bool concerns_memory(__u64 number)
{
    return (number >= __NR_brk && number <= __NR_mremap) || number == __NR_mmap || number == __NR_mprotect ||
           number == __NR_madvise || number == __NR_shmat || number == __NR_shmdt ||
           number == __NR_io_setup || number == __NR_remap_file_pages || number == __NR_pkey_mprotect;
}

/* AArch32's brk, munmap, mprotect, mremap, mmap2, shmat and shmdt. */
static __always_inline bool concerns_memory_in_32_bits(__u64 number)
{
    return number == 45 || number == 91 || number == 125 || number == 163 || number == 192 || number == 305 ||
           number == 306;
}
