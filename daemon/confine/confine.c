#include "confine/confine.h"

#include "confine/calls.h"
#include "confine/capabilities.h"
#include "log.h"

#include <unistd.h>

int confine_daemon(struct error *error)
{
    int r = capabilities_bound(0);

    if (r < 0)
        return error_errno(error, r, "cannot set no_new_privs: %m; allow prctl in the seccomp filter");
    r = capabilities_keep(0, 0);
    if (r < 0)
        return error_errno(error, r, "cannot give up capabilities: %m; allow capset in the seccomp filter");
    r = calls_restrict_daemon();
    if (r < 0)
        return error_errno(error, r,
                           "cannot install a seccomp filter: %m; it needs the seccomp system call and "
                           "CONFIG_SECCOMP_FILTER");
    return 0;
}

/* As root, a worker must become nobody, and the helper must still be able to kill it. */
static uint64_t worker_capabilities(void)
{
    return geteuid() == 0 ? CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID) : 0;
}

int confine_helper_adjust(uint64_t active, uint64_t reserve)
{
    uint64_t for_files =
        CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_CHECKPOINT_RESTORE);
    uint64_t for_workers = worker_capabilities() ? worker_capabilities() | CAPABILITY(CAP_KILL) : 0;

    return capabilities_keep(for_files | for_workers | active, reserve);
}

int confine_helper(uint64_t reserve)
{
    int r = capabilities_bound(worker_capabilities());

    if (r < 0)
        return log_errno(LOG_ERR, r,
                         "the helper cannot set no_new_privs: %m; allow prctl in the seccomp filter");
    r = confine_helper_adjust(0, reserve);
    if (r < 0)
        return log_errno(LOG_ERR, r,
                         "the helper cannot give up capabilities: %m; allow capset in the seccomp filter");
    r = calls_restrict_helper();
    if (r < 0)
        return log_errno(LOG_ERR, r,
                         "the helper cannot install a seccomp filter: %m; it needs the seccomp system call "
                         "and CONFIG_SECCOMP_FILTER");
    return 0;
}
