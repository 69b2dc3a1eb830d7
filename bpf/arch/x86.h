/* x86-64. */
#pragma once

#include <asm/unistd_64.h>

#define PAGE_SHIFT 12
#define USER32_CS 0x23
#define X32_CALL_BIT 0x40000000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
    __u16 cs;
};
struct thread_struct___x86 {
    unsigned long fsbase;
};
struct task_struct___x86 {
    struct thread_struct___x86 thread;
};
#pragma clang attribute pop

/* Fields of struct pt_regs. The arguments are those of a system call that has ended. */
#define REG_IP ip
#define REG_GOROUTINE r14
#define REG_CALL_NUMBER orig_ax
#define REG_ARGUMENT_1 di
#define REG_ARGUMENT_2 si
#define REG_ARGUMENT_3 dx
#define REG_ARGUMENT_4 r10
#define REG_ARGUMENT_5 r8
#define UNWIND_REGISTERS(r) \
    (r)->sp, (r)->bp, (r)->bx, (r)->ax, (r)->di, (r)->r10, (r)->r11, (r)->r8, (r)->r9, (r)->r12, (r)->r13, \
        (r)->r14, (r)->r15, (r)->cx, (r)->dx, (r)->si
#define FOLLOWS_GO_SWITCHES true

/* What a perf event's program is given. */
struct fault_event {
    __u64 general[16], ip, cs, flags, sp, ss;
    __u64 period, address;
};

static __always_inline bool event_is_in_kernel(const struct fault_event *event)
{
    return !(event->cs & 3);
}

/* The kernel has overwritten the error code by now. */
static __always_inline __u8 instruction_access(__u64 ip __attribute__((unused)),
                                               bool in_kernel __attribute__((unused)))
{
    return ACCESS_UNSURE;
}

static __always_inline __u64 untagged(__u64 address)
{
    return address;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
    return ((struct task_struct___x86 *)task)->thread.fsbase;
}

/* Where glibc keeps the thread's first pthread keys, and where musl keeps a pointer to its own. */
static __always_inline __u64 glibc_thread_keys(struct task_struct *task)
{
    return thread_pointer(task) + 0x310;
}

static __always_inline __u64 musl_thread_keys(struct task_struct *task)
{
    return thread_pointer(task) + 0x80;
}

static __always_inline __u64 call_number(const struct pt_regs *regs)
{
    return regs->orig_ax & ~X32_CALL_BIT;
}

static __always_inline bool is_32_bit(const struct pt_regs *regs)
{
    return (__u16)regs->cs == USER32_CS;
}

static __always_inline bool may_fork(__u64 number)
{
    return number == __NR_clone || number == __NR_clone3 || number == __NR_fork;
}

static __always_inline bool concerns_memory(__u64 number)
{
    return (number >= __NR_mmap && number <= __NR_brk) || (number >= __NR_mremap && number <= __NR_shmat) ||
           number == __NR_shmdt || number == __NR_io_setup || number == __NR_remap_file_pages ||
           number == __NR_pkey_mprotect;
}

/* i386's brk, mmap, munmap, ipc, mprotect, mremap, mmap2, shmat and shmdt. */
static __always_inline bool concerns_memory_in_32_bits(__u64 number)
{
    return number == 45 || number == 90 || number == 91 || number == 117 || number == 125 || number == 163 ||
           number == 192 || number == 397 || number == 398;
}
