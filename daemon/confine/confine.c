#include "confine/confine.h"

#include "confine/calls.h"
#include "confine/capabilities.h"

#include <unistd.h>

int confine_daemon(void)
{
    return capabilities_bound(0) ?: capabilities_keep(0, 0) ?: calls_restrict_daemon();
}

/* As root, a worker must become nobody, and the helper must still be able to kill it. */
static uint64_t worker_capabilities(void)
{
    return geteuid() == 0 ? CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID) : 0;
}

int confine_helper_adjust(uint64_t active, uint64_t reserve)
{
    uint64_t for_files = CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH) |
                         CAPABILITY(CAP_CHECKPOINT_RESTORE) | CAPABILITY(CAP_SYSLOG);
    uint64_t for_workers = worker_capabilities() ? worker_capabilities() | CAPABILITY(CAP_KILL) : 0;

    return capabilities_keep(for_files | for_workers | active, reserve);
}

int confine_helper(uint64_t reserve)
{
    return capabilities_bound(worker_capabilities())
               ?: confine_helper_adjust(0, reserve) ?: calls_restrict_helper();
}
