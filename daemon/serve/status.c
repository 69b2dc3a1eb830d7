/* The Status method: totals, losses, own cost and features. */
#include "serve/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "budget/steering.h"
#include "history/history.h"
#include "kvm/kvm.h"
#include "model/words.h"
#include "wire/json.h"
#include "wire/status.h"

#include <stdio.h>
#include <sys/resource.h>

DEFINE_AUTO(FILE *, fclose)

struct cost {
    uint64_t cpu_ns;
    uint64_t rss_bytes;
};

/* statm takes none of the process's locks. */
static void add_cost(struct cost *cost, pid_t pid)
{
    char path[64] = "/proc/self/statm";
    unsigned long pages = 0;
    clockid_t clock = 0;

    if (pid != getpid())
        snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    AUTO(fclose) FILE *file = pid ? fopen(path, "re") : NULL;
    if (file && fscanf(file, "%*s %lu", &pages) == 1)
        cost->rss_bytes += pages * getpagesize();
    if (pid && clock_getcpuclockid(pid, &clock) == 0)
        cost->cpu_ns += clock_ns(clock);
}

static uint64_t answering_cpu_ns(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static void set_feature(json_t *features, const char *name, const char *why_not)
{
    json_object_set_new(features, name,
                        json_pack("{sb so}", "on", !why_not, "reason", json_text_or_null(why_not)));
}

static const char *why_no_names(const struct service *service)
{
    if (!helper_is_running(service->helper))
        return "the helper process has died; restart faultd";
    struct worker_counts worker = files_worker_counts(recorder_files(service->recorder), NAME_WORKER);
    return !worker.pid && worker.restarts ? "the symbol worker is not running" : NULL;
}

static const char *why_no_fault_tracepoints(const struct service *service)
{
    if (!capture_settings(service->capture)->from_event)
        return NULL;
    return "faults come from the software perf event, which does not give their kind; it is null where it "
           "cannot be worked out";
}

static json_t *features_json(const struct service *service)
{
    const char *reason = capture_level_reason(service->capture);
    bool timing = capture_level(service->capture) >= CAPTURE_TIMING;
    json_t *features = json_object();

    set_feature(features, "sites", NULL);
    set_feature(features, "fault_tracepoints", why_no_fault_tracepoints(service));
    set_feature(features, "timing", timing ? NULL : reason);
    set_feature(features, "stacks", reason);
    set_feature(features, "names", why_no_names(service));
    if (timing && !capture_shared(service->capture)->direct_map)
        set_feature(features, "page_tables",
                    "cannot be read here, so swap, NUMA and huge pages are not told apart");
    else
        set_feature(features, "page_tables", timing ? NULL : reason);
    if (timing && !capture_shared(service->capture)->cost_factor)
        set_feature(features, "sampling", "--budget is 0, so every fault gets its detail");
    else
        set_feature(features, "sampling", timing ? NULL : reason);
    set_feature(features, "free_system_calls",
                capture_settings(service->capture)->from_locks ? NULL
                : service->options->hook_syscalls              ? "turned off by --hook-syscalls"
                                                  : "this kernel needs a hook on every system call");
    set_feature(features, "kvm", kvm_why_not(service->kvm, helper_is_running(service->helper)));
    return features;
}

static json_t *costs_json(const struct recent_costs *recent)
{
    json_t *costs = json_object();
    double total = 0;

    for (enum cost_part part = 0; part < COST_PART_COUNT; part++) {
        json_object_set_new(costs, cost_part_name(part), json_real(recent->percents[part]));
        total += recent->percents[part];
    }
    json_object_set_new(costs, "total", json_real(total));
    return costs;
}

static json_t *sampling_json(const struct service *service)
{
    struct recent_costs recent = steering_recent_costs(service->steering);
    bool has_rate = recent.detail_rate >= 0 && capture_level(service->capture) >= CAPTURE_TIMING;

    return json_pack("{sf so so sf sf sf so}", "budget_percent", service->options->budget_percent,
                     "sampled_faults", json_count(recorder_counts(service->recorder).skipped_faults),
                     "detail_rate", has_rate ? json_real(recent.detail_rate) : json_null(),
                     "detail_cost_percent", recent.percents[COST_STACKS] + recent.percents[COST_TIMING],
                     "timed_share", recent.timed_share, "allowed_percent", recent.allowed_percent,
                     "cost_percent", costs_json(&recent));
}

static json_t *scope_json(const struct options *options)
{
    AUTO_BUFFER struct buffer text = {0};

    if (options->pid)
        buffer_printf(&text, "PID %u and its descendants%s", options->pid, options->cgroup ? ", in " : "");
    if (options->cgroup) {
        buffer_printf(&text, "cgroup ");
        text_append_valid(&text, options->cgroup, strlen(options->cgroup));
    }
    return json_text_or_null(text.data ?: "the whole host");
}

json_t *status_to_json(const struct service *service)
{
    struct recorder_counts counts = recorder_counts(service->recorder);
    struct files *files = recorder_files(service->recorder);
    struct cost own = {0}, helpers = {.cpu_ns = answering_cpu_ns()};
    struct skipped_programs skipped = capture_skipped_programs(service->capture);
    uint64_t restarts = 0;

    add_cost(&own, getpid());
    add_cost(&helpers, helper_pid(service->helper));
    for (unsigned i = 0; i < WORKER_COUNT; i++) {
        add_cost(&helpers, files_worker_counts(files, i).pid);
        restarts += files_worker_counts(files, i).restarts;
    }
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"pid", getpid()},
        {"faults", counts.faults},
        {"lost", capture_lost(service->capture, RECORD_LOSS_FAULTS)},
        {"unseen", capture_doubts(service->capture).unseen_faults},
        {"skipped_hooks", skipped.calls + skipped.waits + skipped.others},
        {"untraced", counts.untraced},
        {"complete_stacks", counts.complete_stacks},
        {"partial_stacks", counts.partial_stacks},
        {"missing_stacks", counts.missing_stacks},
        {"folded_faults", counts.folded_faults},
        {"folds", counts.folds},
        {"processes", counts.processes},
        {"files", files_count(files)},
        {"worker_restarts", restarts},
        {"cpu_ns", own.cpu_ns},
        {"rss_bytes", own.rss_bytes},
        {"helpers_cpu_ns", helpers.cpu_ns},
        {"helpers_rss_bytes", helpers.rss_bytes},
        {"ring_bytes",
         UINT64_C(2) * capture_settings(service->capture)->ring_size * capture_cpu_count(service->capture)},
        {"profile_bytes", profile_bytes(recorder_profile(service->recorder))},
        {"max_memory", service->options->max_memory},
    };
    json_t *status = json_pack("{ss ss so so}", "version", FAULTD_VERSION, "capture",
                               capture_word(capture_level(service->capture)), "scope",
                               scope_json(service->options), "started", json_seconds(service->started_ns));

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        json_object_set_new(status, numbers[i].name, json_count(numbers[i].value));
    json_object_set_new(status, "sampling", sampling_json(service));
    json_object_set_new(status, "metrics_address", json_text_or_null(service->metrics_address));
    json_object_set_new(status, "features", features_json(service));
    history_describe(service->history, status);
    return status;
}
