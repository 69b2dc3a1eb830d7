#include "service/late_attach.h"

#include "confine/capabilities.h"
#include "kvm/kvm.h"

#include <fcntl.h>

static void attach_what_has_come(void *context)
{
    const struct service *service = context;

    hooks_update_events(capture_hooks(service->capture));
    kvm_attach_if_loaded(service->kvm);
}

/* Debian and Ubuntu add levels above 2, at which CAP_PERFMON is not enough. */
static bool perf_events_need_admin(void)
{
    char level[16] = "";
    AUTO_CLOSE int fd = open("/proc/sys/kernel/perf_event_paranoid", O_RDONLY | O_CLOEXEC);

    return fd < 0 || read(fd, level, sizeof(level) - 1) <= 0 || strtol(level, NULL, 10) > 2;
}

struct helper_chore late_attach_chore(struct service *service)
{
    bool awaits_kvm = service->kvm && kvm_why_not(service->kvm, true);
    bool awaits_cpus = hooks_have_events(capture_hooks(service->capture));
    struct helper_chore chore = {attach_what_has_come, service, 0};

    if (awaits_kvm || awaits_cpus)
        chore.capabilities |= CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON);
    /* The kernel lists a module's BTF only to CAP_SYS_ADMIN. */
    if (awaits_kvm || (awaits_cpus && perf_events_need_admin()))
        chore.capabilities |= CAPABILITY(CAP_SYS_ADMIN);
    return chore;
}
