/* Whose a task is, and whether the kernel would keep that user from looking into it. */
#pragma once

#include "reads.h"

/* CAP_WAKE_ALARM, which systemd gives to whole desktop sessions. */
#define SESSION_CAPABILITIES (1ULL << 35)

#define READ_DIRECTLY(object, link, field) ((object)->link->field)

#define MM_FLAGS(task, read) \
    (bpf_core_field_exists(struct mm_struct, flags) ? read(task, mm, flags) \
     : bpf_core_field_exists(struct mm_struct___6_18, flags.__mm_flags) \
         ? read((struct task_struct___6_18 *)(task), mm, flags.__mm_flags[0]) \
         : 0)

/* Newer kernels keep this apart from those flags. */
#define DUMPABLE(task, read) \
    (bpf_core_field_exists(struct task_exec_state, dumpable) ? read(task, exec_state, dumpable) \
                                                             : MM_FLAGS(task, read) & MMF_DUMPABLE_MASK)

/* Changes when the answer below may: the kernel clears "dumpable" whenever a task gains or swaps rights. */
static __always_inline __u64 owner_stamp(struct task_struct *task)
{
    return (__u64)task->real_cred->uid.val << 32 | DUMPABLE(task, READ_DIRECTLY);
}

/* Capabilities inside a user namespace give nothing that its maker lacks. */
static __always_inline bool has_further_rights(const struct cred *cred)
{
    __u32 uid = BPF_CORE_READ(cred, uid.val), gid = BPF_CORE_READ(cred, gid.val);

    return BPF_CORE_READ(cred, euid.val) != uid || BPF_CORE_READ(cred, suid.val) != uid ||
           BPF_CORE_READ(cred, egid.val) != gid || BPF_CORE_READ(cred, sgid.val) != gid ||
           (read_kernel_word(&cred->cap_permitted) & ~SESSION_CAPABILITIES &&
            BPF_CORE_READ(cred, user_ns, level) == 0);
}

/* Fills in the record's owner, and returns its owner_stamp(). */
static __always_inline __u64 describe_owner(struct thread_record *record, struct task_struct *task)
{
    const struct cred *cred = BPF_CORE_READ(task, real_cred);
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    __u64 dumpable = DUMPABLE(task, BPF_CORE_READ);

    record->uid = BPF_CORE_READ(cred, uid.val);
    if (!mm)
        record->head.flags |= THREAD_HAS_NO_MEMORY;
    if ((mm && dumpable != TASK_DUMPABLE_OWNER) || has_further_rights(cred))
        record->head.flags |= THREAD_IS_PROTECTED;
    return (__u64)record->uid << 32 | dumpable;
}
