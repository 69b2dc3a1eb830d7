#include "record/call_names.h"

#include <sys/syscall.h>

#define CALL(name) {SYS_##name, #name},
#define CALLS_INSTANCE UINT64_MAX /* of the kernel, whose offsets are call numbers and not addresses */

text_id call_name(struct profile *profile, int number)
{
    static const struct {
        int number;
        const char *name;
    } calls[] = {
        // clang-format off
        CALL(mmap) CALL(munmap) CALL(mprotect) CALL(mremap) CALL(brk) CALL(madvise) CALL(mlock) CALL(mlock2)
        CALL(munlock) CALL(mlockall) CALL(munlockall) CALL(clone) CALL(clone3)
#ifdef SYS_fork
        CALL(fork) CALL(vfork)
#endif
        CALL(execve) CALL(execveat) CALL(mbind) CALL(shmat) CALL(shmdt) CALL(pkey_mprotect) CALL(prctl)
        CALL(ioctl) CALL(read) CALL(write) CALL(pread64) CALL(pwrite64) CALL(readv) CALL(writev) CALL(preadv)
        CALL(pwritev) CALL(preadv2) CALL(pwritev2) CALL(futex) CALL(ptrace) CALL(process_vm_readv)
        CALL(process_vm_writev) CALL(vmsplice) CALL(sendmsg) CALL(sendto) CALL(io_submit)
        CALL(io_uring_enter) CALL(io_uring_register) CALL(get_mempolicy)
        // clang-format on
    };

    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        if (calls[i].number == number)
            return profile_string(profile, calls[i].name);
    return number < 0 ? 0 : profile_stringf(profile, "system call %d", number);
}

uint32_t stack_in_call(struct profile *profile, uint32_t stack, int number)
{
    struct object_row kernel = {
        .instance = CALLS_INSTANCE, .path = profile_string(profile, "[kernel]"), .kind = OBJECT_KERNEL};
    struct place_row place = {
        .offset = number,
        .object = profile_put_object(profile, &kernel),
        .symbol = profile_put_symbol(profile, &(struct symbol_row){.function = call_name(profile, number)}),
    };
    uint32_t frame = profile_put_frame(profile, &(struct frame_row){0, profile_put_place(profile, &place)});

    return profile_put_stack(profile,
                             &(struct stack_row){frame, stack, profile_stack(profile, stack)->complete});
}
