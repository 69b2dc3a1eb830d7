#include "capture/capture.h"

#include "capture/fault_events.h"
#include "capture/programs.h"
#include "capture/refusal.h"
#include "capture/scope.h"
#include "live/page.h"
#include "wire/address.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "faults.skel.h"

#define MOST_BUDGET_FACTOR 1e6
#define MARKING_PASSES 2 /* the second finds children forked behind the first */

struct capture {
    struct faults_bpf *bpf;
    struct rings *rings;
    struct fault_events *events;
    struct fault_events *start_events;
    uint64_t *sample_page;
    char *lanes;
    struct cpu_state *cpus;
    struct shared_state *shared;
    struct capture_settings settings;
    uint32_t cpu_count;
    enum capture_level level;
    struct error level_reason;
    uint64_t skipped_calls;
};

DEFINE_AUTO(struct bpf_link *, bpf_link__destroy)

static int choose_level(struct capture *capture, const struct options *options, struct error *error)
{
    int probe = options->capture == CAPTURE_SITES ? 0 : fault_events_probe();

    capture->level = options->capture;
    if (options->capture != CAPTURE_STACKS)
        error_format(&capture->level_reason, "not asked for by --capture");
    if (probe == 0)
        return 0;
    capture->level = CAPTURE_SITES;
    error_format(&capture->level_reason,
                 "the kernel refuses perf events (%s); run as root, or use --capture sites",
                 strerror(-probe));
    return options->capture_was_chosen ? error_set(error, probe, "%s", capture->level_reason.text) : 0;
}

static size_t array_size(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(const struct bpf_map *map)
{
    void *address = mmap(NULL, array_size(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    return address == MAP_FAILED ? NULL : address;
}

static void unmap_array(void *address, const struct bpf_map *map)
{
    if (address)
        munmap(address, array_size(map));
}

/* The kernel side learns the layout of page tables from this page's entry. */
static int make_sample_page(struct capture *capture)
{
    void *page = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page == MAP_FAILED)
        return -errno;
    capture->sample_page = page;
    capture->settings.sample_page = (uintptr_t)page;
    madvise(page, page_size(), MADV_NOHUGEPAGE);
    *capture->sample_page = ~capture->settings.sample_page;
    return mprotect(page, page_size(), PROT_NONE) < 0 ? -errno : 0;
}

static int load(struct capture *capture)
{
    struct faults_bpf *bpf = capture->bpf;

    memcpy((void *)&bpf->rodata->settings, &capture->settings, sizeof(capture->settings));
    bpf_map__set_max_entries(bpf->maps.rings, capture->cpu_count);
    bpf_map__set_max_entries(bpf->maps.cpus, capture->cpu_count);
    bpf_map__set_max_entries(bpf->maps.lanes,
                             capture->cpu_count * (capture->settings.ring_size / LANE_BLOCK_SIZE));
    bpf_map__set_max_entries(bpf->maps.site_buckets,
                             capture->settings.timing ? capture->cpu_count * SITE_BUCKETS : 1);
    bpf_map__set_max_entries(bpf->maps.shadows,
                             capture->settings.stacks ? capture->cpu_count * SHADOW_PAGES : 1);

    int r = faults_bpf__load(bpf);
    if (r < 0)
        return r;
    capture->cpus = map_array(bpf->maps.cpus);
    capture->shared = map_array(bpf->maps.shared);
    capture->lanes = map_array(bpf->maps.lanes);
    if (!capture->cpus || !capture->shared || !capture->lanes)
        return -errno;
    madvise(capture->lanes, array_size(bpf->maps.lanes), MADV_DONTFORK);
    return rings_new(bpf_map__fd(bpf->maps.rings), &(struct lanes){capture->lanes, capture->cpus},
                     capture->cpu_count, capture->settings.ring_size, &capture->rings);
}

static int mark_tasks(const struct capture *capture)
{
    AUTO(bpf_link__destroy)
    struct bpf_link *link = bpf_program__attach_iter(capture->bpf->progs.mark_task, NULL);
    AUTO_CLOSE int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -errno;
    char nothing[8];

    if (fd < 0)
        return fd;
    while (read(fd, nothing, sizeof(nothing)) < 0)
        if (errno != EAGAIN && errno != EINTR)
            return -errno;
    return 0;
}

static int attach_program(const struct bpf_program *program, struct bpf_link **link)
{
    *link = bpf_program__attach(program);
    return *link ? 0 : -errno;
}

/* Counting starts last, when our own tasks are marked and nothing that describes a fault can be missed. */
static int attach(struct capture *capture)
{
    struct faults_bpf *bpf = capture->bpf;
    int r = mark_tasks(capture);

    bpf_program__set_autoattach(bpf->progs.mark_task, false);
    bpf_program__set_autoattach(bpf->progs.user_fault, false);
    bpf_program__set_autoattach(bpf->progs.kernel_fault, false);
    if (r == 0 && capture->settings.timing)
        r = fault_events_new(FAULT_END, bpf->progs.timing_fault_done, capture->cpu_count, &capture->events);
    r = r ?: faults_bpf__attach(bpf);
    for (int pass = 0; r == 0 && pass < MARKING_PASSES; pass++)
        r = mark_tasks(capture);
    capture->shared->rescans++;
    capture->shared->epoch++;
    if (r == 0 && capture->settings.from_event)
        return fault_events_new(FAULT_START, bpf->progs.event_fault, capture->cpu_count,
                                &capture->start_events);
    return r ?: attach_program(bpf->progs.user_fault, &bpf->links.user_fault) ?: attach_program(bpf->progs.kernel_fault, &bpf->links.kernel_fault);
}

static int start(struct capture *capture, const struct options *options, int cgroup_fd, struct error *error)
{
    int r = programs_choose(capture->bpf->obj, options->hook_syscalls, &capture->settings, error);

    if (r < 0)
        return r;
    r = make_sample_page(capture) ?: load(capture);
    if (r == 0)
        capture_set_budget(capture, options->budget_percent);
    if (r == 0 && cgroup_fd >= 0)
        r = bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.watched_cgroup), &(uint32_t){0}, &cgroup_fd,
                                BPF_ANY);
    r = r ?: attach(capture);
    return r < 0 ? refusal_explain(r, error) : 0;
}

int capture_new(const struct options *options, struct capture **out, struct error *error)
{
    AUTO(capture_free) struct capture *capture = calloc(1, sizeof(*capture));
    AUTO_CLOSE int cgroup_fd = -1;

    if (!capture)
        return error_set(error, -ENOMEM, "out of memory");
    if (options->cgroup && (cgroup_fd = scope_open_cgroup(options->cgroup, error)) < 0)
        return cgroup_fd;
    int r = choose_level(capture, options, error);
    if (r < 0)
        return r;
    capture->settings = (struct capture_settings){
        .target_pid = options->pid,
        .pid_namespace = own_pid_namespace(),
        .ring_size = MAX(options->ring_size, page_size()),
        .in_cgroup = cgroup_fd >= 0,
        .from_exec = options->from_exec,
        .timing = capture->level >= CAPTURE_TIMING,
        .stacks = capture->level >= CAPTURE_STACKS,
        .page_shift = page_shift(),
    };
    refusal_listen();
    capture->cpu_count = MAX(libbpf_num_possible_cpus(), 1);
    capture->bpf = faults_bpf__open();
    if (!capture->bpf)
        return error_set(error, -errno, "cannot open the BPF programs: %m");
    r = start(capture, options, cgroup_fd, error);
    if (r == 0)
        *out = TAKE(capture);
    return r;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    fault_events_free(capture->start_events);
    fault_events_free(capture->events);
    if (capture->sample_page)
        munmap(capture->sample_page, page_size());
    if (capture->bpf) {
        unmap_array(capture->cpus, capture->bpf->maps.cpus);
        unmap_array(capture->shared, capture->bpf->maps.shared);
        unmap_array(capture->lanes, capture->bpf->maps.lanes);
    }
    faults_bpf__destroy(capture->bpf);
    rings_free(capture->rings);
    free(capture);
}

struct rings *capture_rings(struct capture *capture)
{
    return capture->rings;
}

const struct capture_settings *capture_settings(const struct capture *capture)
{
    return &capture->settings;
}

const struct shared_state *capture_shared(const struct capture *capture)
{
    return capture->shared;
}

uint32_t capture_cpu_count(const struct capture *capture)
{
    return capture->cpu_count;
}

enum capture_level capture_level(const struct capture *capture)
{
    return capture->level;
}

const char *capture_level_reason(const struct capture *capture)
{
    return capture->level == CAPTURE_STACKS ? NULL : capture->level_reason.text;
}

uint64_t capture_lost(const struct capture *capture, enum record_loss kind)
{
    uint64_t lost = 0;

    for (uint32_t cpu = 0; cpu < capture->cpu_count; cpu++)
        lost += __atomic_load_n(&capture->cpus[cpu].lost[kind], __ATOMIC_RELAXED);
    return lost;
}

bool capture_has_events(const struct capture *capture)
{
    return capture->events || capture->start_events;
}

void capture_renew_events(struct capture *capture)
{
    fault_events_renew(capture->events);
    fault_events_renew(capture->start_events);
}

void capture_set_budget(struct capture *capture, double percent)
{
    capture->shared->budget_factor =
        percent > 0 && capture->settings.timing ? (uint64_t)MIN(100 / percent + 0.5, MOST_BUDGET_FACTOR) : 0;
}

uint64_t capture_detail_ns(const struct capture *capture)
{
    uint64_t detail_ns = 0;

    for (uint32_t cpu = 0; cpu < capture->cpu_count; cpu++)
        detail_ns += __atomic_load_n(&capture->cpus[cpu].detail_ns, __ATOMIC_RELAXED);
    return detail_ns;
}

uint64_t capture_lost_threads(const struct capture *capture)
{
    uint64_t lost = 0;

    for (uint32_t cpu = 0; cpu < capture->cpu_count; cpu++)
        lost += __atomic_load_n(&capture->cpus[cpu].lost_threads, __ATOMIC_RELAXED);
    return lost;
}

void capture_repair_skips(struct capture *capture)
{
    uint64_t skipped = programs_skipped_calls(capture->bpf->obj);

    if (skipped == capture->skipped_calls)
        return;
    capture->skipped_calls = skipped;
    __atomic_fetch_add(&capture->shared->rescans, 1, __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&capture->shared->epoch, 1, __ATOMIC_SEQ_CST);
}

int capture_share_maps(const struct capture *capture, struct bpf_object *object)
{
    struct bpf_map *map = NULL;
    int r = 0;

    bpf_object__for_each_map (map, object) {
        const struct bpf_map *ours = bpf_object__find_map_by_name(capture->bpf->obj, bpf_map__name(map));

        if (r == 0 && ours && !bpf_map__is_internal(map))
            r = bpf_map__reuse_fd(map, bpf_map__fd(ours));
    }
    return r;
}
