#include "capture/capture.h"

#include "base/clock.h"
#include "capture/builds.h"
#include "capture/fault_events.h"
#include "capture/object_loader.h"
#include "capture/refusal.h"
#include "capture/scope.h"
#include "live/budget.h"
#include "live/page.h"
#include "runtimes/hotspot_records.h"
#include "wire/address.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "faults.skel.h"

#define MOST_COST_FACTOR 1e6

struct capture {
    struct faults_bpf *bpf;
    struct rings *rings;
    struct hooks *hooks;
    uint64_t *sample_page;
    char *fault_blocks;
    struct cpu_counters *cpus;
    struct shared_state *shared;
    struct capture_settings settings;
    uint32_t cpu_count;
    enum capture_level level;
    struct error level_reason;
};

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

static int load(struct capture *capture, struct object_loader *loader)
{
    struct faults_bpf *bpf = capture->bpf;

    memcpy((void *)&bpf->rodata->settings, &capture->settings, sizeof(capture->settings));
    bpf_map__set_max_entries(bpf->maps.rings, capture->cpu_count);
    bpf_map__set_max_entries(bpf->maps.cpus, capture->cpu_count);
    bpf_map__set_max_entries(bpf->maps.fault_blocks,
                             capture->cpu_count * (capture->settings.ring_size / FAULT_BLOCK_SIZE));
    bpf_map__set_max_entries(bpf->maps.site_buckets,
                             capture->settings.may_sample ? capture->cpu_count * SITE_BUCKETS : 1);
    bpf_map__set_max_entries(bpf->maps.shadows,
                             capture->settings.stacks ? capture->cpu_count * SHADOW_PAGES : 1);

    int r = object_loader_begin(loader, bpf->skeleton);
    if (r < 0)
        return r;
    capture->cpus = map_array(bpf->maps.cpus);
    capture->shared = map_array(bpf->maps.shared);
    capture->fault_blocks = map_array(bpf->maps.fault_blocks);
    if (!capture->cpus || !capture->shared || !capture->fault_blocks)
        return -errno;
    if (getrandom(&capture->shared->secret, sizeof(capture->shared->secret), GRND_INSECURE) < 0)
        return -errno;
    madvise(capture->fault_blocks, array_size(bpf->maps.fault_blocks), MADV_DONTFORK);
    /* This waits for the kernel once for each CPU, while the programs load. */
    r = rings_new(bpf_map__fd(bpf->maps.rings), &(struct fault_rings){capture->fault_blocks, capture->cpus},
                  capture->cpu_count, capture->settings.ring_size, &capture->rings);
    return r ?: object_loader_finish(loader);
}

/* libbpf's own message says which map or program failed, and refusal_explain() passes it on. */
static int open_and_load(struct capture *capture, const struct options *options, struct error *error)
{
    AUTO(kernel_free) struct kernel *kernel = NULL;
    AUTO(object_loader_free) struct object_loader *loader = NULL;
    int r = kernel_new(&kernel, error);

    if (r < 0)
        return r;
    capture->settings.direct_reads = kernel->cast_function != 0;
    capture->bpf = builds_choose(&capture->settings);
    if (!capture->bpf)
        return error_set(error, -ENOMEM, "out of memory");
    r = object_loader_new(kernel, &loader) ?: object_loader_open(loader, capture->bpf->skeleton);
    if (r < 0)
        return error_errno(error, r, "cannot open the BPF programs: %m");
    r = programs_choose(capture->bpf->obj, kernel, options->hook_syscalls, &capture->settings, error);
    if (r < 0)
        return r;
    r = make_sample_page(capture);
    if (r < 0)
        return error_errno(error, r, "cannot map a page of memory: %m");
    r = load(capture, loader);
    return r < 0 ? refusal_explain(r, error) : 0;
}

static int start(struct capture *capture, const struct options *options, int cgroup_fd, struct error *error)
{
    int r = open_and_load(capture, options, error);

    if (r < 0)
        return r;
    capture_set_cost_factor(capture,
                            budget_cost_factor(&(struct budget){.percent = options->budget_percent}));
    if (capture->settings.in_cgroup &&
        (r = bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.watched_cgroup), &(uint32_t){0}, &cgroup_fd,
                                 BPF_ANY)) < 0)
        return error_errno(error, r, "cannot watch the cgroup %s: %m; check that it still exists",
                           options->cgroup);
    return hooks_attach(capture->bpf, capture->shared, capture->cpu_count, &capture->hooks, error);
}

int capture_new(const struct options *options, struct capture **out, struct error *error)
{
    AUTO(capture_free) struct capture *capture = calloc(1, sizeof(*capture));
    AUTO_CLOSE int cgroup_fd = -1;
    uint64_t memory_cgroup_id = 0;

    if (!capture)
        return error_set(error, -ENOMEM, "out of memory");
    if (options->cgroup && (cgroup_fd = scope_open_cgroup(options->cgroup, &memory_cgroup_id, error)) < 0)
        return cgroup_fd;
    int r = choose_level(capture, options, error);
    if (r < 0)
        return r;
    capture->settings = (struct capture_settings){
        .target_pid = options->pid,
        .pid_namespace = own_pid_namespace(),
        .ring_size = MAX(options->ring_size, page_size()),
        .memory_cgroup_id = memory_cgroup_id,
        .in_cgroup = cgroup_fd >= 0 && !memory_cgroup_id,
        .memory_on_v1 = scope_has_memory_on_v1(),
        .may_sample = capture->level >= CAPTURE_TIMING && (options->budget_percent > 0 || options->config),
        .from_exec = options->from_exec,
        .timing = capture->level >= CAPTURE_TIMING,
        .stacks = capture->level >= CAPTURE_STACKS,
        .page_shift = page_shift(),
    };
    refusal_listen();
    capture->cpu_count = MAX(libbpf_num_possible_cpus(), 1);
    r = start(capture, options, cgroup_fd, error);
    if (r == 0)
        *out = TAKE(capture);
    return r;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    hooks_free(capture->hooks);
    if (capture->sample_page)
        munmap(capture->sample_page, page_size());
    if (capture->bpf) {
        unmap_array(capture->cpus, capture->bpf->maps.cpus);
        unmap_array(capture->shared, capture->bpf->maps.shared);
        unmap_array(capture->fault_blocks, capture->bpf->maps.fault_blocks);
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

struct hooks *capture_hooks(const struct capture *capture)
{
    return capture->hooks;
}

void capture_set_cost_factor(struct capture *capture, double factor)
{
    uint64_t rounded = capture->settings.may_sample ? (uint64_t)MIN(factor + 0.5, MOST_COST_FACTOR) : 0;

    if (capture->shared->cost_factor != rounded)
        capture->shared->cost_factor = rounded;
}

void capture_raise_allowance(struct capture *capture, int64_t ns)
{
    __atomic_fetch_add(&capture->shared->allowance_ns, ns, __ATOMIC_RELAXED);
}

void capture_want_timing(struct capture *capture, bool on, bool on_request)
{
    if (capture->shared->can_afford_timing != on_request) /* Every fault reads this cache line. */
        capture->shared->can_afford_timing = on_request;
    if (capture->shared->wants_timing != on)
        __atomic_store_n(&capture->shared->wants_timing, on, __ATOMIC_RELAXED);
}

void capture_set_followed(struct capture *capture, bool on)
{
    __atomic_store_n(&capture->shared->is_followed, on, __ATOMIC_SEQ_CST);
}

void capture_forget_sent_code(struct capture *capture)
{
    __atomic_fetch_add(&capture->shared->code_generation, 1, __ATOMIC_RELAXED);
}

int capture_add_jvm(struct capture *capture, uint32_t pid, const struct hotspot_jvm *jvm)
{
    int r = bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.jvms), &pid, jvm, BPF_ANY);

    if (r == 0)
        __atomic_fetch_or(&capture->shared->jvm_mask, HOTSPOT_PID_BIT(pid), __ATOMIC_RELAXED);
    return r;
}

void capture_remove_jvm(struct capture *capture, uint32_t pid)
{
    int fd = bpf_map__fd(capture->bpf->maps.jvms);
    uint64_t mask = 0;

    bpf_map_delete_elem(fd, &pid);
    for (const uint32_t *last = NULL; bpf_map_get_next_key(fd, last, &pid) == 0; last = &pid)
        mask |= HOTSPOT_PID_BIT(pid);
    __atomic_store_n(&capture->shared->jvm_mask, mask, __ATOMIC_RELAXED);
}

void capture_add_python_program(struct capture *capture, uint64_t binary, uint32_t version)
{
    if (bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.python_programs), &binary, &version,
                            BPF_NOEXIST) == 0)
        __atomic_fetch_add(&capture->shared->runtime_epoch, 1, __ATOMIC_RELAXED);
}

void capture_set_wall_clock(struct capture *capture, int64_t offset_ns)
{
    __atomic_store_n(&capture->shared->second_phase_ns, offset_ns % SECOND + SECOND, __ATOMIC_RELAXED);
}

struct cpu_costs capture_costs(const struct capture *capture)
{
    struct cpu_costs sum = {0};

    for (uint32_t cpu = 0; cpu < capture->cpu_count; cpu++) {
        const volatile struct cpu_costs *costs = &capture->cpus[cpu].costs;

        sum.hook_runs += costs->hook_runs;
        sum.end_hook_runs += costs->end_hook_runs;
        sum.counting_ns += costs->counting_ns;
        sum.stacks_ns += costs->stacks_ns;
        sum.calls_ns += costs->calls_ns;
        sum.busy_ticks += costs->busy_ticks;
        sum.new_storms += costs->new_storms;
    }
    return sum;
}

struct capture_doubts capture_doubts(const struct capture *capture)
{
    struct capture_doubts sum = {0};

    for (const volatile struct cpu_counters *cpu = capture->cpus; cpu < capture->cpus + capture->cpu_count;
         cpu++) {
        sum.unseen_faults += cpu->unseen_faults;
        sum.lost_details += cpu->lost_details;
        sum.lost_threads += cpu->lost_threads;
        sum.lost_file_records += cpu->lost_file_records;
        sum.lost_guest_pages += cpu->lost_guest_pages;
    }
    return sum;
}

struct skipped_programs capture_skipped_programs(const struct capture *capture)
{
    return programs_skipped(capture->bpf->obj);
}

const char *capture_kernel_function(struct capture *capture, uint64_t address)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    char *name = capture->bpf->bss->kernel_code_name;

    if (bpf_prog_test_run_opts(bpf_program__fd(capture->bpf->progs.name_kernel_code), &run) < 0 ||
        run.retval || starts_with(name, "0x"))
        return NULL;
    name[strcspn(name, " ")] = '\0';
    return name;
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
