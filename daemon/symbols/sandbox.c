#include "symbols/sandbox.h"

#include "base/macros.h"

#include <errno.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define NOBODY 65534
#define MEMORY_LIMIT ((rlim_t)2 << 30)

DEFINE_AUTO(scmp_filter_ctx, seccomp_release)

static int restrict_calls(void)
{
    static const int allowed[] = {
        SCMP_SYS(read),      SCMP_SYS(pread64),       SCMP_SYS(write),        SCMP_SYS(writev),
        SCMP_SYS(lseek),     SCMP_SYS(close),         SCMP_SYS(fstat),        SCMP_SYS(newfstatat),
        SCMP_SYS(fcntl),     SCMP_SYS(dup),           SCMP_SYS(recvmsg),      SCMP_SYS(sendmsg),
        SCMP_SYS(mmap),      SCMP_SYS(munmap),        SCMP_SYS(mremap),       SCMP_SYS(madvise),
        SCMP_SYS(brk),       SCMP_SYS(futex),         SCMP_SYS(sysinfo),      SCMP_SYS(getpid),
        SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
        SCMP_SYS(exit),      SCMP_SYS(exit_group),    SCMP_SYS(ppoll),
    };
    AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int r = filter ? 0 : -ENOMEM;

    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(allowed); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    return r ?: seccomp_load(filter);
}

static int drop_identity(void)
{
    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
                           setresuid(NOBODY, NOBODY, NOBODY) < 0))
        return -errno;

    cap_t none = cap_init();
    int r = cap_set_proc(none) < 0 ? -errno : 0;
    cap_free(none);
    return r;
}

int sandbox_enter(void)
{
    setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_LIMIT, MEMORY_LIMIT});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (chdir("/") < 0)
        return -errno;

    int r = drop_identity();
    if (r == 0 && (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0))
        r = -errno;
    return r ?: restrict_calls();
}
