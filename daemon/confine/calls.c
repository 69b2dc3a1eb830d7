#include "confine/calls.h"

#include "base/macros.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define NAMESPACE_FLAGS \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)
#define SOCKET_TYPE_MASK 0xf

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)

/* By name, because architectures differ in which of these they have. */
static const char common_calls[] =
    /* memory, threads, signals and time */
    "brk mmap munmap mremap mprotect madvise futex rseq set_robust_list sched_yield sched_getaffinity getcpu "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall clock_gettime clock_getres "
    "gettimeofday time nanosleep clock_nanosleep getrandom sysinfo uname "
    /* itself and its children */
    "getpid gettid getppid getuid geteuid getgid getegid capget prctl getrlimit setrlimit prlimit64 wait4 "
    "waitid kill tgkill exit exit_group "
    /* descriptors */
    "openat read readv pread64 write writev lseek close close_range dup dup2 dup3 fcntl fstat newfstatat "
    "statx "
    "access faccessat faccessat2 readlink readlinkat getdents64 fstatfs statfs poll ppoll "
    "socketpair sendmsg sendto recvmsg recvfrom getsockopt setsockopt";

static const char daemon_calls[] =
    /* the event loop and its clients */
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 timerfd_create timerfd_settime signalfd4 "
    "eventfd2 pipe2 accept accept4 getsockname getpeername shutdown sendfile memfd_create "
    /* the forks that answer queries and write history */
    "pidfd_open pidfd_send_signal getpriority setpriority getrusage "
    /* history */
    "fchdir getcwd pwrite64 fsync fdatasync ftruncate fallocate fadvise64 flock fchmod fchown umask mkdir "
    "mkdirat "
    "rename renameat renameat2 unlink unlinkat";

static const char helper_calls[] =
    "openat2 getxattr perf_event_open bpf capset "
    /* from libbpf 1.4 on, for each map of an object that it opens */
    "memfd_create "
    /* starting a worker, which then narrows this filter */
    "execve arch_prctl set_tid_address chdir setgroups setresgid setresuid seccomp";

static int allow_named(scmp_filter_ctx filter, const char *names)
{
    AUTO_FREE char *copy = strdup(names);
    int r = copy ? 0 : -ENOMEM;

    for (char *rest = copy, *name; r == 0 && (name = strsep(&rest, " "));) {
        int number = seccomp_syscall_resolve_name(name);

        if (number >= 0)
            r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    return r;
}

static int allow_values(scmp_filter_ctx filter, int call, unsigned argument, const uint32_t *values,
                        size_t count)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < count; i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
                             SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, values[i]));
    return r;
}

static int allow_common(scmp_filter_ctx filter)
{
    int r = filter ? allow_named(filter, common_calls) : -ENOMEM;

    r = r
            ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                                SCMP_A0(SCMP_CMP_MASKED_EQ, NAMESPACE_FLAGS, 0));
    /* A filter cannot see clone3's flags, and ENOSYS makes the C library use clone. */
    r = r ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    /* Unless told otherwise, the filter would turn on speculation mitigations that slow the daemon. */
    r = r ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    return r ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
}

int calls_restrict_daemon(void)
{
    static const uint32_t bpf_commands[] = {
        BPF_MAP_LOOKUP_ELEM,  BPF_MAP_UPDATE_ELEM,    BPF_MAP_DELETE_ELEM,
        BPF_MAP_GET_NEXT_KEY, BPF_MAP_LOOKUP_BATCH,   BPF_MAP_UPDATE_BATCH,
        BPF_MAP_DELETE_BATCH, BPF_OBJ_GET_INFO_BY_FD, BPF_PROG_RUN, /* to name kernel code */
    };
    static const uint32_t requests[] = {FIONREAD, FIONBIO, TIOCOUTQ, TCGETS, PERF_EVENT_IOC_DISABLE};
    AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int r = allow_common(filter) ?: allow_named(filter, daemon_calls);

    r = r ?: allow_values(filter, SCMP_SYS(bpf), 0, bpf_commands, ARRAY_SIZE(bpf_commands));
    r = r ?: allow_values(filter, SCMP_SYS(ioctl), 1, requests, ARRAY_SIZE(requests));
    /* The only new socket that it needs is sd_notify's. */
    r = r
            ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2, SCMP_A0(SCMP_CMP_EQ, AF_UNIX),
                                SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_DGRAM));
    return r ?: seccomp_load(filter);
}

int calls_restrict_helper(void)
{
    static const uint32_t requests[] = {PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
                                        PERF_EVENT_IOC_SET_BPF};
    AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int r = allow_common(filter) ?: allow_named(filter, helper_calls);

    r = r ?: allow_values(filter, SCMP_SYS(ioctl), 1, requests, ARRAY_SIZE(requests));
    return r ?: seccomp_load(filter);
}
