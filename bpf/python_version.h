/*
 * Which CPython a process may run. A name such as "python3.12" tells at once, so even a short script gets its
 * frames. With just "python", the walks try each version in turn. For another name the daemon tells, once a
 * worker has read the file. Each is only a reason to walk: the daemon keeps no frames unless the file is that
 * version.
 */
#pragma once

#include "python_code.h"
#include "thread_state.h"
#include "vma.h"

#define PYTHON_PROGRAMS 256
#define PYTHON_UNTOLD 1 /* in place of a version */
#define PYTHON_MAX_TRIES 4096
#define PYTHON_PROGRAM_PREFIX 0x2e336e6f68747970ULL /* "python3." */
#define PYTHON_LIBRARY_PREFIX 0x6f6874797062696cULL /* "libpytho" */

/* The version, by the hash of a process's executable file. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_PROGRAMS);
    __type(key, __u64);
    __type(value, __u32);
} python_programs SEC(".maps");

/* For a file whose code the current process maps. */
__noinline int note_python_by_name(__u64 file_address)
{
    const unsigned char *name = BPF_CORE_READ((struct file *)file_address, f_path.dentry, d_name.name);
    __u64 start = read_kernel_word(name);

    if (start == PYTHON_LIBRARY_PREFIX) {
        name += sizeof("lib") - 1;
        start = read_kernel_word(name);
    }
    if ((start ^ PYTHON_PROGRAM_PREFIX) << 16) /* The last two characters may differ. */
        return 0;

    __u64 rest = read_kernel_word(name + sizeof(start));
    __u8 first = rest - '0', second = (rest >> 8) - '0';
    struct thread *leader = thread_find(bpf_get_current_task_btf()->group_leader);
    struct shared_state *state = shared_state();
    if (!leader || !state || leader->process.python_version > PYTHON_UNTOLD)
        return 0;
    if (start != PYTHON_PROGRAM_PREFIX || first > 9)
        leader->process.python_version = PYTHON_UNTOLD;
    else
        leader->process.python_version = second > 9 ? first : first * 10 + second;
    __sync_fetch_and_add(&state->runtime_epoch, 1);
    return 0;
}

static __always_inline __u64 python_stamp(void)
{
    const struct shared_state *state = shared_state();

    return (state ? state->runtime_epoch : 0) + bpf_get_current_task_btf()->self_exec_id;
}

/* This is all that a thread of another program does. */
static __always_inline bool python_may_run(const struct thread *thread)
{
    return thread->python.version || thread->python.stamp != python_stamp();
}

/* 0 if there is none. */
static __always_inline __u32 python_version_of(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 stamp = python_stamp();

    if (thread->python.stamp == stamp)
        return thread->python.version;
    const struct thread *leader = thread_find(task->group_leader);
    __u64 program = file_hash((__u64)BPF_CORE_READ((struct mm_struct *)current_mm(), exe_file));
    const __u32 *told = bpf_map_lookup_elem(&python_programs, &program);

    thread->python.stamp = stamp;
    thread->python.version = leader ? leader->process.python_version : 0;
    if (told && thread->python.version <= PYTHON_UNTOLD)
        thread->python.version = *told;
    return thread->python.version;
}

/* The version to try next, or 0 once the thread has shown that it runs none of them. */
static __always_inline __u32 python_next_try(struct thread *thread)
{
    if (thread->python.tries == PYTHON_MAX_TRIES)
        return thread->python.version = 0;
    return PYTHON_OLDEST + thread->python.tries++ % (PYTHON_NEWEST - PYTHON_OLDEST + 1);
}

static __always_inline void python_keep_version(struct thread *thread, __u32 version)
{
    struct thread *leader = thread_find(bpf_get_current_task_btf()->group_leader);

    thread->python.version = version;
    if (leader)
        leader->process.python_version = version;
}
