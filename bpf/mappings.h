/*
 * A scan tells the daemon what is mapped in a range now. It gives state and not history, so a late or
 * repeated one does no harm.
 */
#pragma once

#include "mapping_records.h"

#define MAPPINGS_PER_SCAN 1024 /* bounds the time with interrupts off; the next fault goes on */

struct scan {
    __u64 from; /* rises as records are sent */
    __u64 end;
    __u64 time;
    __u32 visible_pid;
    __u16 call; /* enum record_call */
    __u16 slot;
};

/* Sends the next gap and the mapping after it. A scan of everything gives way to the records that count. */
__noinline int scan_next(struct scan *scan)
{
    struct maple_cursor cursor = {};
    __u64 mm = current_mm();
    struct ring ring;

    if (!scan || !ring_open(&ring) ||
        (scan->call == CALL_RESCAN && !ring_has_room_for_detail(&ring, settings.ring_size / 4)))
        return false;
    struct scratch *scratch = scratch_of(scan->slot);
    __u64 start = scan->from;
    if (!scratch || !vma_seek(&cursor, mm, start))
        return false;
    if (!cursor.entry && cursor.last < scan->end - 1) {
        start = cursor.last + 1;
        if (!vma_seek(&cursor, mm, start))
            return false;
    }

    struct mapping_record *record = &scratch->mapping;
    __u64 end = MIN(cursor.last, scan->end - 1) + 1;
    *record = (struct mapping_record){
        .head = {RECORD_MAPPING, scan->call, 0, bpf_get_current_pid_tgid(), scan->time},
        .gap_start = scan->from,
        .start = cursor.entry ? start : end,
        .end = end,
        .visible_pid = scan->visible_pid,
    };
    if (cursor.entry)
        describe_vma(scratch, cursor.entry);
    if (!send_mapping(scratch))
        return false;
    scan->from = end;
    return true;
}

static long scan_step(__u32 index __attribute__((unused)), struct scan *scan)
{
    return STOP_LOOP_IF(scan->from >= scan->end || !scan_next(scan));
}

/* True if the whole range was sent. */
static __always_inline bool scan_range(struct scan *scan)
{
    bpf_loop(MAPPINGS_PER_SCAN, scan_step, scan, 0);
    return scan->from >= scan->end;
}

/*
 * Makes sure that the daemon knows the current thread. If the process is older than we are, or we missed a
 * change of its code, this also goes on with the scan of its mappings. False if the ring is full.
 */
__noinline int thread_catch_up(struct thread *thread, __u64 now, __u32 slot)
{
    struct shared_state *state = shared_state();

    if (!thread || !state || !thread_announce(thread, now, slot))
        return false;
    __u64 epoch = state->epoch + 1;
    struct process_state *process = process_of(bpf_get_current_task_btf(), now);
    if (!process)
        return false;

    __u64 version = process->misses + 1;
    struct scan scan = {process->scan_version == version ? process->scan_from : 0,
                        ADDRESS_LIMIT,
                        now,
                        thread->visible_pid,
                        CALL_RESCAN,
                        slot};
    if (scan.from < ADDRESS_LIMIT) {
        /* At a scan's first record the daemon forgets the process's code. */
        __builtin_memset(thread->known.code, 0, sizeof(thread->known.code));
        thread->run_stamp = now;
        scan_range(&scan);
        process->scan_from = scan.from;
        process->scan_version = version;
    }
    if (scan.from >= ADDRESS_LIMIT)
        thread->epoch = epoch;
    return true;
}

static __always_inline bool thread_is_current(const struct thread *thread, struct task_struct *task)
{
    struct shared_state *state = shared_state();

    return state && thread->epoch == state->epoch + 1 && thread_is_announced(thread, task);
}
