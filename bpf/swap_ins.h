/*
 * Sends a sample of the pages that come back from swap. No hook sees such a page leave, so each thread keeps
 * an eye on a few that it brought in, to learn how long they last.
 */
#pragma once

#include "memory_pool.h"
#include "page_tables.h"

/* Returns when the next watched page came in if it has left since, and else 0. */
static __always_inline __u64 check_watched_page(struct swap_state *swap, __u64 address, __u64 now)
{
    struct watched_page *watched = &swap->watched[swap->count++ % WATCHED_PAGES];
    struct page_table_entry entry = {};
    __u64 came_at = watched->came_at;

    if (came_at && (!page_table_entry_at(&entry, watched->address) || entry_is_present(&entry) ||
                    entry_is_numa_hint(&entry))) {
        /* One that has outlasted a turnover of all of the process's memory is in constant use. */
        if (swap->count - watched->count < bpf_get_current_task_btf()->mm->total_vm >> SAMPLE_GROUP_SHIFT)
            return 0;
        came_at = 0;
    }
    *watched = (struct watched_page){address, now, swap->count};
    return came_at;
}

/* For a fault that found a swap entry as it began. */
__noinline int note_swap_in(struct thread *thread)
{
    __u64 id = bpf_get_current_pid_tgid(), page = thread ? thread->fault.address >> PAGE_SHIFT : 0;
    struct ring ring;

    if (!thread || sampled_member(page >> SAMPLE_GROUP_SHIFT, id >> 32, SAMPLE_GROUP_SHIFT) != page ||
        !ring_open(&ring) || !ring_has_room_for_detail(&ring, sizeof(struct swap_in_record)))
        return 0;
    struct swap_in_record record = {{RECORD_SWAP_IN, 0, 0, id, record_clock()}, page, 0, {}};
    record.evicted_came_at = check_watched_page(&thread->swap, thread->fault.address, record.head.time);
    describe_pool(&record.pool);
    ring_send(&ring, &record, sizeof(record));
    return 0;
}
