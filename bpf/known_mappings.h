/*
 * Makes sure that the daemon knows the two mappings of each fault: its address's and its instruction's. A
 * thread remembers the last few that it described, until its address space changes. So counts by mapping and
 * by site are exact whichever calls were followed, and a mapping that takes no fault costs nothing.
 */
#pragma once

#include "mappings.h"

#define STACK_GROWTH_REACH (128ULL << 20)
#define CHANGE_COUNTERS 256

struct change_counter {
    __u64 count;
} __attribute__((aligned(64)));

/* By a hash of the address space, for kernels that do not count its changes themselves. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, CHANGE_COUNTERS);
    __type(key, __u32);
    __type(value, struct change_counter);
} change_counters SEC(".maps");

static __always_inline bool kernel_counts_changes(void)
{
    return bpf_core_field_exists(struct mm_struct, mm_lock_seq) ||
           bpf_core_field_exists(struct mm_struct___6_14, mm_lock_seq.sequence);
}

static __always_inline struct change_counter *change_counter_of(struct mm_struct *mm)
{
    __u32 key = (mm->start_stack * GOLDEN_RATIO >> 32) % CHANGE_COUNTERS;

    return bpf_map_lookup_elem(&change_counters, &key);
}

/* For a system call that may have changed the mappings. */
static __always_inline void count_mapping_change(struct task_struct *task)
{
    struct change_counter *counter = kernel_counts_changes() ? NULL : change_counter_of(task->mm);

    if (counter)
        __sync_fetch_and_add(&counter->count, 1);
}

/* Changes whenever a mapping does, and is never 0. The size is in it for exec, which makes no calls. */
static __always_inline __u64 mappings_stamp(struct mm_struct *mm)
{
    __u32 changes = 0;

    if (bpf_core_field_exists(struct mm_struct___6_14, mm_lock_seq.sequence)) {
        changes = ((struct mm_struct___6_14 *)mm)->mm_lock_seq.sequence;
    } else if (bpf_core_field_exists(mm->mm_lock_seq)) {
        changes = mm->mm_lock_seq;
    } else {
        const struct change_counter *counter = change_counter_of(mm);

        changes = counter ? counter->count : 0;
    }
    return (mm->total_vm << 32 | changes) | 1ULL << 63;
}

/* Leaves the cursor on the mapping that holds `address`, or on the stack that will grow down to it. */
static __always_inline bool seek_for_access(struct maple_cursor *cursor, __u64 address)
{
    __u64 mm = current_mm();

    if (!vma_seek(cursor, mm, address))
        return false;
    if (cursor->entry || cursor->last - address >= STACK_GROWTH_REACH)
        return true;
    if (!vma_seek(cursor, mm, cursor->last + 1))
        return false;
    struct vm_area_struct *next = (void *)cursor->entry;
    if (!(BPF_CORE_READ(next, vm_flags) & VM_GROWSDOWN))
        cursor->entry = 0;
    return true;
}

static __always_inline void remember_code(struct known_mappings *known, const struct mapping_record *record)
{
    /* Generated code is its process's own. */
    __u64 owner = record->head.flags & MAPPING_FILE ? record->file.inode << 24 ^ record->file.device
                                                    : bpf_get_current_pid_tgid() >> 32;
    __u64 origin = record->head.flags & MAPPING_FILE ? record->file_origin : 0;

    known->code[known->next_code++ % KNOWN_CODE_MAPPINGS] =
        (struct known_mapping){record->start, record->end - record->start, {owner * GOLDEN_RATIO - origin}};
}

/*
 * Sends the mapping at `address`, which becomes the thread's known mapping `number` unless that is 0. Returns
 * 1, 0 if the mappings are changing too fast to be read, or -1 if the ring is full.
 */
__noinline int describe_mapping_at(struct thread *thread, __u64 address, __u32 number, __u64 now)
{
    struct scratch *scratch = scratch_of(SLOT_FAULT);
    struct maple_cursor cursor = {};

    if (!thread || !scratch || !seek_for_access(&cursor, address))
        return 0;
    struct vm_area_struct *vma = (void *)cursor.entry;
    struct mapping_record *record = &scratch->mapping;
    *record = (struct mapping_record){
        .head = {RECORD_MAPPING, CALL_FAULT, 0, bpf_get_current_pid_tgid(), now},
        .address = address,
        .visible_pid = thread->visible_pid,
        .mapping_number = number,
    };
    if (vma) {
        __u64 start = BPF_CORE_READ(vma, vm_start);

        record->start = MIN(start, address & ~(PAGE_SIZE - 1));
        record->end = cursor.last + 1;
        describe_vma(scratch, cursor.entry);
    }
    if (!send_mapping(scratch))
        return -1;
    if (number)
        thread->known.data[(number - 1) % KNOWN_MAPPINGS] =
            (struct known_mapping){record->start, record->end - record->start, {record->head.flags}};
    if (record->head.flags & MAPPING_EXEC && (!number || address == thread->fault.ip))
        remember_code(&thread->known, record);
    return 1;
}

/* Forgets what may have changed since the thread's last fault. */
__noinline int forget_changed_mappings(struct thread *thread, __u64 stamp, __u64 now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 code_pages = task->mm->exec_vm + 1;

    if (!thread)
        return 0;
    struct known_mappings *known = &thread->known;
    known->stamp = stamp;
    thread->run_stamp = now;
    for (int i = 0; i < KNOWN_MAPPINGS; i++)
        known->data[i].size = 0;
    if (known->code_pages == code_pages)
        return 0;
    /* Code must fault before it runs, but here it may have done so in the other process. */
    struct thread *leader = thread_find(task->group_leader);
    if (leader && leader->process.shares_memory && known->code_pages)
        process_missed_change(task);
    known->code_pages = code_pages;
    for (int i = 0; i < KNOWN_CODE_MAPPINGS; i++)
        known->code[i].size = 0;
    return 0;
}

static __always_inline bool mapping_holds(const struct known_mapping *mapping, __u64 address)
{
    return address - mapping->start < mapping->size;
}

/* The number of the known mapping that holds `address`, counted from 1; or 0. */
__noinline int find_known_mapping(const struct known_mappings *known, __u64 address)
{
    for (int i = 0; known && i < KNOWN_MAPPINGS; i++)
        if (mapping_holds(&known->data[i], address))
            return i + 1;
    return 0;
}

static __always_inline bool code_is_known(const struct known_mappings *known, __u64 ip)
{
    for (int i = 0; i < KNOWN_CODE_MAPPINGS; i++)
        if (mapping_holds(&known->code[i], ip))
            return true;
    return false;
}

/* The same number for the same file and offset in any process; 0 if the code's mapping is not known. */
__noinline __u64 site_of_code(const struct known_mappings *known, __u64 ip)
{
    for (int i = 0; known && i < KNOWN_CODE_MAPPINGS; i++)
        if (mapping_holds(&known->code[i], ip))
            return ip + known->code[i].to_site;
    return 0;
}

/*
 * For the fault that `thread->fault` holds. Returns its known mapping's number, 0, or -1 if the ring is full.
 * `previous` is that number for the fault before.
 */
static __always_inline int describe_fault_mappings(struct thread *thread, struct task_struct *task,
                                                   __u32 previous, __u64 now)
{
    const struct fault_state *fault = &thread->fault;
    __u64 stamp = mappings_stamp(task->mm);

    if (thread->known.stamp != stamp)
        forget_changed_mappings(thread, stamp, now);
    /* Most faults are in the mapping of the one before, and a call costs much where returns are guarded. */
    int number = (int)previous;
    if (!number || !mapping_holds(&thread->known.data[(number - 1U) % KNOWN_MAPPINGS], fault->address))
        number = find_known_mapping(&thread->known, fault->address);
    if (!number) {
        __u32 next = thread->known.next++ % KNOWN_MAPPINGS + 1;

        number = describe_mapping_at(thread, fault->address, next, now);
        number = number > 0 ? (int)next : number;
    }
    if (!(fault->flags & FAULT_IN_KERNEL) && !code_is_known(&thread->known, fault->ip) &&
        describe_mapping_at(thread, fault->ip, 0, now) < 0)
        return -1;
    return number;
}

/* MAPPING_* of the latest fault's mapping; 0 if it has none. */
static __always_inline __u64 fault_mapping_flags(const struct thread *thread)
{
    __u32 number = FAULT_MAPPING(thread->fault.flags);

    return number ? thread->known.data[(number - 1) % KNOWN_MAPPINGS].flags : 0;
}
