/* The hooks at a fault's end. Only the one for minor faults is passed by ordinary faults, so it is not always
 * on. */
#pragma once

#include "accounts.h"
#include "file_reads.h"

#define SIGBUS 7
#define SIGSEGV 11
#define SIGINFO_ADDRESS_OFFSET 16
#define END_HOOK_RUNS_A_WAKEUP 1024

/* On the software event for minor faults. The daemon must notice a storm, even of faults that we do not
 * watch. */
SEC("perf_event")
int timing_minor_fault(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_known(task);
    struct cpu_counters *cpu = cpu_counters();

    if (cpu && ++cpu->costs.end_hook_runs % END_HOOK_RUNS_A_WAKEUP == 0 && is_sampling())
        wake_daemon();
    if (!thread || thread->fault.progress != FAULT_DETAILED)
        return 0;
    thread->accounts.minor++;
    end_fault_now(thread, task, OUTCOME_MINOR);
    return 0;
}

SEC("perf_event")
int timing_major_fault(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_known(task);

    count_hook_run();
    if (!thread || thread->fault.progress == FAULT_NONE || thread->fault.progress == FAULT_LOST)
        return 0;
    thread->accounts.major++;
    give_fault_detail(arguments, thread, SLOT_FAULT);
    end_fault_now(thread, task, OUTCOME_MAJOR);
    return 0;
}

SEC("tp_btf/signal_generate")
int timing_signal(__u64 *arguments)
{
    int signal = (int)arguments[0];
    struct thread *thread = signal == SIGSEGV || signal == SIGBUS ? thread_in_fault() : NULL;

    if (!thread || thread->fault.progress == FAULT_LOST ||
        untagged(read_kernel_word((void *)plain_address((void *)arguments[1]) + SIGINFO_ADDRESS_OFFSET)) !=
            thread->fault.address)
        return 0;
    give_fault_detail(arguments, thread, SLOT_FAULT);
    end_fault_now(thread, bpf_get_current_task_btf(), OUTCOME_SIGNAL);
    return 0;
}

/* A fault that reads is rare and dear, even a minor one that only starts readahead, so each gets its detail.
 */
SEC("tp_btf/mm_filemap_add_to_page_cache")
int timing_page_cache_add(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_known(task);

    count_hook_run();
    if (!thread)
        return 0;
    bool in_fault = fault_is_under_way(thread, task);
    if (!in_fault && !may_read_in_call(task))
        return 0;
    struct folio *folio = (void *)plain_address((void *)arguments[0]);
    struct inode *inode = BPF_CORE_READ(folio, mapping, host);
    struct fault_state *fault = &thread->fault;
    if (!is_regular(inode)) /* The filesystem's own data. */
        return 0;
    note_file_read(thread, (__u64)folio, in_fault);
    if (!in_fault)
        return 0;
    if (!fault->added_pages) {
        fault->read_bytes_before = disk_read_bytes();
        fault->reads_from_disk = bpf_core_field_exists(struct task_io_accounting, read_bytes) &&
                                 BPF_CORE_READ(inode, i_sb, s_type, fs_flags) & FS_REQUIRES_DEV;
    }
    fault->added_pages += folio_pages((__u64)folio);
    give_fault_detail(arguments, thread, SLOT_CALL);
    return 0;
}
