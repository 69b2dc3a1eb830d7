/* Sends the variables and arguments that may tune a process's memory, once it has faulted enough for advice.
 */
#pragma once

#include "threads.h"

#define FAULTS_BEFORE_SETTINGS 128
#define MOST_ARGUMENTS 128
#define MOST_VARIABLES 512
#define START_OF(text) ((text)[0] | (text)[1] << 8 | (text)[2] << 16 | (text)[3] << 24)

struct string_walk {
    struct setting_record *record;
    __u64 next, end;
    bool is_within; /* a string that was too long */
};

/* The daemon has the exact list. This keeps the rest, which may be secret, out of the ring. */
static __always_inline bool may_be_setting(const char *text)
{
    __u32 start = *(const __u32 *)text;

    return start == START_OF("MALL") || start == START_OF("JE_M") || start == START_OF("_RJE") ||
           start == START_OF("TCMA") || start == START_OF("MIMA") || start == START_OF("GLIB") ||
           start == START_OF("GODE") || start == START_OF("PYTH") || start == START_OF("NUMP") ||
           start == START_OF("JAVA") || start == START_OF("JDK_") || start == START_OF("_JAV") ||
           start == START_OF("NODE") || start == START_OF("-XX:") || start == START_OF("--ma");
}

static long send_next_string(__u32 index __attribute__((unused)), struct string_walk *walk)
{
    struct setting_record *record = walk->record;
    __u64 size = bpf_probe_read_user_str(record->text, sizeof(record->text), (void *)walk->next);
    bool is_start = !walk->is_within;
    struct ring ring;

    OPAQUE(size);
    if (size == 0 || size > sizeof(record->text))
        return 1;
    if (is_start && size > sizeof(__u32) && may_be_setting(record->text) && ring_open(&ring))
        ring_send(&ring, record, sizeof(record->head) + size);
    walk->is_within = size == sizeof(record->text);
    walk->next += size - walk->is_within;
    return STOP_LOOP_IF(walk->next >= walk->end);
}

__noinline int send_process_settings(__u64 now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *leader = thread_find(task->group_leader);
    struct scratch *scratch = scratch_of(SLOT_FAULT);
    struct ring ring;

    if (!leader || !scratch || !ring_open(&ring))
        return 0;

    struct setting_record *record = &scratch->setting;
    record->head = (struct record){RECORD_SETTING, 0, SETTING_NO_HUGE_PAGES, task->pid, now};
    if (MM_FLAGS(task, BPF_CORE_READ) & MMF_DISABLE_THP)
        ring_send(&ring, &record->head, sizeof(record->head));
    if (leader->process.has_sent_settings)
        return 0;
    leader->process.has_sent_settings = true;
    record->head.flags = 0;

    struct string_walk walk = {record, task->mm->arg_start, task->mm->arg_end, false};
    bpf_loop(MOST_ARGUMENTS, send_next_string, &walk, 0);
    walk = (struct string_walk){record, task->mm->env_start, task->mm->env_end, false};
    bpf_loop(MOST_VARIABLES, send_next_string, &walk, 0);
    return 0;
}

/* For a sampled fault. A program may turn huge pages off long after it has started. */
static __always_inline void send_settings_once(struct thread *thread, struct task_struct *task, __u64 now)
{
    bool has_no_huge_pages = MM_FLAGS(task, READ_DIRECTLY) & MMF_DISABLE_THP;

    if ((thread->has_seen_to_settings && thread->had_no_huge_pages == has_no_huge_pages) ||
        task->min_flt < FAULTS_BEFORE_SETTINGS || thread->is_loading)
        return;
    thread->had_no_huge_pages = has_no_huge_pages;
    thread->has_seen_to_settings = true;
    send_process_settings(now);
}
