/* Sends a thread's last records. From Linux 7.0 the exit hook can be skipped, so the last context switch does
 * it too. */
#pragma once

#include "calls.h"

/* Its accounts must be settled. */
__noinline int send_exit(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct ring ring;

    if (!thread || !ring_open(&ring))
        return 0;
    __u64 now = record_clock();
    finish_file_batch(thread, now);
    if (has_untraced_faults(thread))
        send_untraced_faults(thread, 0, now);
    if (thread->has_exited)
        return 0;

    struct exit_record record = {{RECORD_EXIT, task->signal->live.counter == 0, 0, task->pid, now},
                                 task->signal->sum_sched_runtime + task->se.sum_exec_runtime,
                                 {},
                                 {}};
    describe_last_memory(&record, task);
    bpf_core_read(record.name, sizeof(record.name), &task->comm);
    thread->has_exited = ring_send(&ring, &record, sizeof(record));
    return 0;
}
