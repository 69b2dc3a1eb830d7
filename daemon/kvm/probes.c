/* Starts bpf/kvm.bpf.c on the main object's rings and task filter. */
#include "kvm/probes.h"

#include "capture/refusal.h"
#include "log.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include "kvm.skel.h"

#define MAX_LINKS 5
#define NOT_LOADED (-ENODEV)

#ifdef __x86_64__
#define KNOWS_THIS_KVM true
#else
#define KNOWS_THIS_KVM false
#endif

struct probes {
    const struct capture *capture;
    int links[MAX_LINKS];
    int link_count;
    bool has_tried;
    int *outcome; /* 0 or a negative errno, in shared memory that the helper writes and never reads */
};

DEFINE_AUTO(struct kvm_bpf *, kvm_bpf__destroy)

int probes_new(const struct capture *capture, struct probes **out)
{
    AUTO_FREE struct probes *probes = calloc(1, sizeof(*probes));

    if (!probes)
        return -ENOMEM;
    probes->capture = capture;
    probes->outcome = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (probes->outcome == MAP_FAILED)
        return -ENOMEM;
    *probes->outcome = NOT_LOADED;
    *out = TAKE(probes);
    return 0;
}

static void detach(struct probes *probes)
{
    while (probes->link_count > 0)
        close(probes->links[--probes->link_count]);
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    detach(probes);
    munmap(probes->outcome, sizeof(int));
    free(probes);
}

static bool kvm_is_loaded(void)
{
    char state[16] = "";

    if (access("/sys/module/kvm/parameters", F_OK) < 0)
        return false;
    /* Built-in code has no state. The parameters of a module appear just before its state and its BTF. */
    AUTO_CLOSE int fd = open("/sys/module/kvm/initstate", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return access("/sys/module/kvm/holders", F_OK) < 0;
    return read(fd, state, sizeof(state) - 1) > 0 && starts_with(state, "live");
}

/* Hyper-V and Xen support are options of the kernel's build, and their tracepoints may go with them. */
static void leave_out_if_absent(struct bpf_program *program)
{
    if (bpf_program__set_attach_target(program, 0, bpf_program__name(program)) == -ESRCH)
        bpf_program__set_autoload(program, false);
}

/* The links alone keep the programs running, so libbpf's memory can go. */
static int attach(struct probes *probes)
{
    AUTO(kvm_bpf__destroy) struct kvm_bpf *object = kvm_bpf__open();
    struct bpf_program *program = NULL;

    if (!object)
        return -errno;
    memcpy((void *)&object->rodata->settings, capture_settings(probes->capture),
           sizeof(struct capture_settings));
    leave_out_if_absent(object->progs.kvm_hv_hypercall);
    leave_out_if_absent(object->progs.kvm_xen_hypercall);

    int r = capture_share_maps(probes->capture, object->obj) ?: kvm_bpf__load(object);
    bpf_object__for_each_program (program, object->obj) {
        if (r < 0 || !bpf_program__autoload(program))
            continue;
        r = probes->link_count < MAX_LINKS ? bpf_raw_tracepoint_open(NULL, bpf_program__fd(program)) : -E2BIG;
        if (r >= 0)
            probes->links[probes->link_count++] = r;
    }
    if (r < 0)
        detach(probes);
    return MIN(r, 0);
}

void probes_attach_if_loaded(struct probes *probes)
{
    if (!KNOWS_THIS_KVM || probes->link_count || probes->has_tried == kvm_is_loaded())
        return;
    probes->has_tried = !probes->has_tried;
    refusal_listen();

    int r = probes->has_tried ? attach(probes) : NOT_LOADED;
    struct error error;
    if (r < 0 && r != NOT_LOADED && r != -EPERM && r != -ESRCH)
        log_errno(LOG_WARNING, refusal_explain(r, &error), "cannot trace KVM: %s", error.text);
    __atomic_store_n(probes->outcome, r, __ATOMIC_RELAXED);
    malloc_trim(0);
}

const char *probes_why_not(const struct probes *probes, bool helper_is_running)
{
    if (probes->link_count)
        return NULL;
    if (!KNOWS_THIS_KVM)
        return "guests are traced only on x86-64";
    if (!helper_is_running)
        return "the helper process has died; restart faultd";
    switch (__atomic_load_n(probes->outcome, __ATOMIC_RELAXED)) {
    case 0:
        return NULL;
    case NOT_LOADED:
        return "the kvm module is not loaded; faultd attaches when it is";
    case -EPERM:
        return "the kernel refuses kvm's tracepoints, which need CAP_SYS_ADMIN";
    case -ESRCH:
        return "the kernel's BTF lacks kvm's tracepoints; a module needs CONFIG_DEBUG_INFO_BTF_MODULES";
    default:
        return "the KVM programs did not load; faultd's log says why";
    }
}
