/*
 * A goroutine has a stack of its own, but Go runs C code and parts of its runtime on the thread's stack.
 * These find the goroutine that such code works for. The offsets are those of Go's runtime/runtime2.go.
 */
#pragma once

#include "thread_state.h"

#define GO_PROBES_IN_A_ROW 16
#define GO_CURRENT_OFFSET 192     /* of m.curg; from Go 1.25 one word less */
#define VDSO_SIZE (4 * PAGE_SIZE) /* at most */

/* The start of Go's `g`. */
struct goroutine {
    __u64 stack_low, stack_high;
    __u64 unused[4];
    __u64 machine; /* Go's `m`: its record of the thread */
    __u64 stopped_sp, stopped_ip;
};

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool read_goroutine(__u64 address, struct goroutine *out)
{
    return address >= PAGE_SIZE && address % sizeof(__u64) == 0 &&
           bpf_probe_read_user(out, sizeof(*out), (void *)address) == 0;
}

/* An `m` starts with the address of its system goroutine, which points back at it. Else 0. */
static __always_inline __u64 machine_of(__u64 address, __u64 sp, struct goroutine *scratch)
{
    if (!read_goroutine(address, scratch) || sp < scratch->stack_low || sp >= scratch->stack_high)
        return 0;
    __u64 machine = scratch->machine;

    return machine && read_goroutine(user_word(machine), scratch) && scratch->machine == machine ? machine
                                                                                                 : 0;
}

/*
 * Go code keeps its goroutine in a register. C code does not, but usually leaves it just below the thread
 * pointer. Most threads are not Go's, so after the first few stacks the search becomes ever rarer.
 */
static __always_inline __u64 find_go_machine(struct thread *thread, struct goroutine *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

    if (thread->go_exec_id != thread->exec_id) {
        thread->go_exec_id = thread->exec_id;
        thread->go_machine = thread->go_probes = 0;
    }
    if (thread->go_machine)
        return thread->go_machine;
    __u64 probe = ++thread->go_probes;
    if (probe > GO_PROBES_IN_A_ROW && probe & (probe - 1))
        return 0;
    thread->go_machine = machine_of(user_word(thread_pointer(task) - sizeof(__u64)), regs->sp, scratch)
                             ?: machine_of(regs->REG_GOROUTINE, regs->sp, scratch);
    return thread->go_machine;
}

/* If the thread has left its goroutine's stack, sets where that stopped and returns the stack's top. Else 0.
 */
__noinline __u64 find_stopped_goroutine(struct user_stack *stack, struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct goroutine current = {};

    if (!stack || !thread)
        return 0;
    __u64 machine = find_go_machine(thread, &current), sp = stack->registers[0];
    if (!machine)
        return 0;
    if ((!read_goroutine(user_word(machine + GO_CURRENT_OFFSET), &current) || current.machine != machine) &&
        (!read_goroutine(user_word(machine + GO_CURRENT_OFFSET - sizeof(__u64)), &current) ||
         current.machine != machine))
        return 0;
    __u64 size = current.stack_high - current.stack_low;
    /* Go calls the vDSO without stopping the goroutine, so all of its stack that fits is sent. */
    if (stack->ip - (__u64)task->mm->context.vdso < VDSO_SIZE) {
        current.stopped_sp = current.stack_high - MIN(size, (SHADOW_SIGNAL_PAGES - 1) * SHADOW_PAGE_SIZE);
        current.stopped_ip = 0;
    }
    if (sp - current.stack_low < size || current.stopped_sp - current.stack_low >= size)
        return 0;
    stack->registers[RECORD_GOROUTINE_SP] = current.stopped_sp;
    stack->registers[RECORD_GOROUTINE_SP + 1] = current.stopped_ip;
    return current.stack_high;
}
