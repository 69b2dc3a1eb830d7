/* Learns of calls as they return. That works on every kernel, and costs every system call on the host. */
#pragma once

#include "calls.h"
#include "file_reads.h"

SEC("tp_btf/sys_enter")
int calls_enter(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_known(task);

    count_hook_run();
    if (!thread)
        return 0;
    settle_accounts(thread, task, 0);
    thread->accounts.untraced_allowed = UNTRACED_ANY;
    thread->call.started = concerns_memory(arguments[1]) ? record_clock() : 0;
    if (may_fork(arguments[1]))
        thread->call.fork_started = record_clock();
    return 0;
}

SEC("tp_btf/sys_exit")
int calls_exit(__u64 *arguments)
{
    struct pt_regs *regs = (void *)arguments[0];
    __u64 number = call_number(regs);
    bool in_32_bits = is_32_bit(regs), no_memory = false;
    bool on_memory = in_32_bits ? concerns_memory_in_32_bits(number) : concerns_memory(number);

    count_hook_run();
    if (!on_memory && !settings.timing)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_watched(task, &no_memory);
    if (on_memory && (thread || no_memory))
        count_mapping_change(task);
    if (!thread)
        return 0;
    thread->accounts.untraced_allowed = UNTRACED_ANY;
    settle_accounts(thread, task, 0);
    thread->accounts.untraced_allowed = UNTRACED_NONE;
    if (sees_copies() && !in_32_bits && !IS_ERROR(arguments[1]) &&
        (copies_from_file(number) || (may_populate(number) && has_untraced_faults(thread))))
        note_use_by_call(thread, arguments[1]);
    if (!on_memory && !has_untraced_faults(thread))
        return 0;

    struct call call = {.changed_unknown = on_memory && in_32_bits};
    if (!in_32_bits && (on_memory || number == __NR_mlock || number == __NR_mlock2))
        decode_call(&call, number, arguments[1]);
    call.number_plus_one = number_plus_one(regs);
    /* Like a mapping that was moved, a populated one has pages from its start. */
    call.has_pages = call.kind == CALL_MMAP && has_untraced_faults(thread);
    report_call(thread, &call);
    thread->call.started = 0;
    return 0;
}
