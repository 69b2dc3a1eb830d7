#include "capture/hooks.h"

#include "base/clock.h"
#include "capture/fault_events.h"
#include "capture/refusal.h"

#include <bpf/bpf.h>

#include "faults.skel.h"

#define MARKING_PASSES 2 /* the second finds children forked behind the first */

struct hooks {
    struct shared_state *shared;
    uint32_t cpu_count;
    struct fault_events *start_events, *minor_events, *major_events;
    struct bpf_link *user_link, *kernel_link;
    struct hook_prices prices;
};

DEFINE_AUTO(struct bpf_link *, bpf_link__destroy)
DEFINE_AUTO(struct hooks *, hooks_free)

static int mark_tasks(const struct faults_bpf *bpf, struct error *error)
{
    AUTO(bpf_link__destroy) struct bpf_link *link = bpf_program__attach_iter(bpf->progs.mark_task, NULL);
    AUTO_CLOSE int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -errno;
    char nothing[8];

    if (fd < 0)
        return refusal_explain(fd, error);
    while (read(fd, nothing, sizeof(nothing)) < 0)
        if (errno != EAGAIN && errno != EINTR)
            return error_errno(error, -errno, "cannot go through the running tasks: %m");
    return 0;
}

static int attach_tracepoint(const struct bpf_program *program, const char *name, struct bpf_link **link,
                             struct error *error)
{
    if (!bpf_program__autoload(program))
        return 0;
    *link = bpf_program__attach_raw_tracepoint(program, name);
    return *link ? 0 : refusal_explain(-errno, error);
}

/* The skeleton owns the links. */
static int attach_typed_tracepoints(const struct bpf_object_skeleton *skeleton)
{
    for (const struct bpf_prog_skeleton *entry = skeleton->progs;
         entry < skeleton->progs + skeleton->prog_cnt; entry++)
        if (bpf_program__autoload(*entry->prog) &&
            bpf_program__expected_attach_type(*entry->prog) == BPF_TRACE_RAW_TP &&
            !(*entry->link = bpf_program__attach_trace(*entry->prog)))
            return -errno;
    return 0;
}

static int attach_events(const struct hooks *hooks, enum fault_moment moment,
                         const struct bpf_program *program, struct fault_events **events, struct error *error)
{
    int r = bpf_program__autoload(program)
                ? fault_events_new(moment, bpf_program__fd(program), hooks->cpu_count, events)
                : 0;

    return r < 0 ? error_errno(error, r,
                               "cannot attach %s to a perf event on each CPU: %m; check ulimit -n, or try "
                               "--capture sites",
                               bpf_program__name(program))
                 : 0;
}

/* Counting starts last, when nothing that describes a fault can be missed. */
static int attach_fault_hooks(struct hooks *hooks, const struct faults_bpf *bpf, struct error *error)
{
    int64_t plain_ns = time_own_fault();
    int r = attach_events(hooks, FAULT_MAJOR_END, bpf->progs.timing_major_fault, &hooks->major_events, error);

    r = r
            ?: attach_events(hooks, FAULT_MINOR_END, bpf->progs.timing_minor_fault, &hooks->minor_events,
                             error);
    hooks->shared->is_timing = hooks->shared->wants_timing = hooks->minor_events != NULL;

    int64_t with_end_ns = time_own_fault();
    r = r ?: attach_events(hooks, FAULT_START, bpf->progs.start_on_event, &hooks->start_events, error);
    r = r ?: attach_tracepoint(bpf->progs.start_on_tracepoint, "page_fault_user", &hooks->user_link, error);
    r = r
            ?: attach_tracepoint(bpf->progs.start_on_tracepoint, "page_fault_kernel", &hooks->kernel_link,
                                 error);
    /* With its descriptor, a subverted daemon could run it on made-up arguments. */
    bpf_program__unload(bpf->progs.start_on_tracepoint);
    hooks->shared->is_counting = true;
    hooks->prices = hook_prices_from(plain_ns, with_end_ns, time_own_fault());
    return r;
}

/* Our own tasks are marked first, so that no hook takes them for watched ones. */
int hooks_attach(struct faults_bpf *bpf, struct shared_state *shared, uint32_t cpu_count, struct hooks **out,
                 struct error *error)
{
    AUTO(hooks_free) struct hooks *hooks = malloc(sizeof(*hooks));

    if (!hooks)
        return error_set(error, -ENOMEM, "out of memory");
    *hooks = (struct hooks){.shared = shared, .cpu_count = cpu_count};

    int r = mark_tasks(bpf, error);
    if (r < 0)
        return r;
    r = attach_typed_tracepoints(bpf->skeleton);
    if (r < 0)
        return refusal_explain(r, error);
    for (int pass = 0; r == 0 && pass < MARKING_PASSES; pass++)
        r = mark_tasks(bpf, error);
    r = r ?: attach_fault_hooks(hooks, bpf, error);
    if (r == 0)
        *out = TAKE(hooks);
    return r;
}

void hooks_free(struct hooks *hooks)
{
    if (!hooks)
        return;
    bpf_link__destroy(hooks->user_link);
    bpf_link__destroy(hooks->kernel_link);
    fault_events_free(hooks->start_events);
    fault_events_free(hooks->minor_events);
    fault_events_free(hooks->major_events);
    free(hooks);
}

struct hook_prices hooks_prices(const struct hooks *hooks)
{
    return hooks->prices;
}

bool hooks_have_events(const struct hooks *hooks)
{
    return hooks->major_events || hooks->start_events;
}

void hooks_leave_events_to_helper(struct hooks *hooks)
{
    fault_events_free(TAKE(hooks->minor_events));
}

void hooks_update_events(struct hooks *hooks)
{
    struct shared_state *shared = hooks->shared;
    bool wants_timing = __atomic_load_n(&shared->wants_timing, __ATOMIC_RELAXED);
    enum event_state when_on = shared->cost_factor ? EVENTS_ON_UNLESS_ISOLATED : EVENTS_ON;
    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    fault_events_set(hooks->minor_events, wants_timing ? when_on : EVENTS_OFF);
    if (wants_timing != shared->is_timing) {
        shared->switching_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        shared->is_timing = wants_timing;
    }
    fault_events_set(hooks->major_events, EVENTS_ON);
    fault_events_set(hooks->start_events, EVENTS_ON);
}
