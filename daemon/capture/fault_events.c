#include "capture/fault_events.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

static const struct {
    uint32_t count;
    uint64_t configs[2];
} moments[] = {
    [FAULT_START] = {1, {PERF_COUNT_SW_PAGE_FAULTS}},
    [FAULT_END] = {2, {PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ}},
};

struct fault_events {
    uint32_t count;
    struct bpf_link *links[]; /* each CPU's, in the order of `configs` */
};

static int open_event(uint64_t config, int cpu)
{
    struct perf_event_attr event = {
        .size = sizeof(event),
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_period = 1,
        .disabled = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int fault_events_probe(void)
{
    AUTO_CLOSE int fd = open_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ, sched_getcpu());

    return MIN(fd, 0);
}

int fault_events_new(enum fault_moment moment, const struct bpf_program *program, uint32_t cpu_count,
                     struct fault_events **out)
{
    uint32_t each = moments[moment].count, count = cpu_count * each;
    AUTO(fault_events_free)
    struct fault_events *events = calloc(1, sizeof(*events) + count * sizeof(struct bpf_link *));

    if (!events)
        return -ENOMEM;
    events->count = count;
    for (uint32_t i = 0; i < count; i++) {
        AUTO_CLOSE int fd = open_event(moments[moment].configs[i % each], (int)(i / each));

        if (fd == -ENODEV) /* The CPU is offline. */
            continue;
        if (fd < 0)
            return fd;
        events->links[i] = bpf_program__attach_perf_event(program, fd);
        if (!events->links[i])
            return -errno;
        take_fd(&fd);
    }
    *out = TAKE(events);
    return 0;
}

void fault_events_free(struct fault_events *events)
{
    for (uint32_t i = 0; events && i < events->count; i++)
        bpf_link__destroy(events->links[i]);
    free(events);
}
