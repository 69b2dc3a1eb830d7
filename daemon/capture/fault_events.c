#include "capture/fault_events.h"

#include "log.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static const struct {
    uint32_t count;
    uint64_t configs[2];
} moments[] = {
    [FAULT_START] = {1, {PERF_COUNT_SW_PAGE_FAULTS}},
    [FAULT_END] = {2, {PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ}},
};

struct cpu_events {
    uint64_t life; /* as life_of() was when the links were made */
    bool has_failed;
    struct bpf_link *links[ARRAY_SIZE(moments[0].configs)];
};

struct fault_events {
    enum fault_moment moment;
    const struct bpf_program *program;
    uint32_t cpu_count;
    struct cpu_events cpus[];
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

/*
 * A CPU's events end for good when it goes offline, as all but one do during a suspend. Its topology folder
 * is made anew each time that it comes back, so the inode number tells one life from the next, however
 * short the gap. 0 while it is offline.
 */
static uint64_t life_of(uint32_t cpu)
{
    char path[64];
    struct stat folder;

    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", cpu);
    return stat(path, &folder) == 0 ? folder.st_ino : 0;
}

static void detach(struct cpu_events *cpu)
{
    for (size_t i = 0; i < ARRAY_SIZE(cpu->links); i++)
        bpf_link__destroy(TAKE(cpu->links[i]));
    cpu->life = 0;
}

/* `life` is from before the call, so a CPU that comes and goes meanwhile is attached once more. */
static int attach(struct fault_events *events, uint32_t number, uint64_t life)
{
    struct cpu_events *cpu = &events->cpus[number];

    for (uint32_t i = 0; i < moments[events->moment].count; i++) {
        AUTO_CLOSE int fd = open_event(moments[events->moment].configs[i], (int)number);

        cpu->links[i] = fd < 0 ? NULL : bpf_program__attach_perf_event(events->program, fd);
        if (!cpu->links[i]) {
            int r = fd < 0 ? fd : -errno;

            detach(cpu);
            return r == -ENODEV ? 0 : r; /* The CPU is offline. */
        }
        take_fd(&fd);
    }
    cpu->life = life;
    return 0;
}

int fault_events_new(enum fault_moment moment, const struct bpf_program *program, uint32_t cpu_count,
                     struct fault_events **out)
{
    AUTO(fault_events_free)
    struct fault_events *events = calloc(1, sizeof(*events) + cpu_count * sizeof(struct cpu_events));
    int r = 0;

    if (!events)
        return -ENOMEM;
    *events = (struct fault_events){.moment = moment, .program = program, .cpu_count = cpu_count};
    for (uint32_t number = 0; r == 0 && number < cpu_count; number++)
        r = attach(events, number, life_of(number));
    if (r == 0)
        *out = TAKE(events);
    return r;
}

void fault_events_renew(struct fault_events *events)
{
    for (uint32_t number = 0; events && number < events->cpu_count; number++) {
        struct cpu_events *cpu = &events->cpus[number];
        uint64_t life = life_of(number);

        if (!life || life == cpu->life)
            continue;
        detach(cpu);

        int r = attach(events, number, life);
        if (r < 0 && !cpu->has_failed)
            log_message(LOG_WARNING, "CPU %u came online, but its faults are not %s: %s; restart faultd",
                        number, events->moment == FAULT_START ? "counted" : "timed", strerror(-r));
        cpu->has_failed = r < 0;
    }
}

void fault_events_free(struct fault_events *events)
{
    for (uint32_t number = 0; events && number < events->cpu_count; number++)
        detach(&events->cpus[number]);
    free(events);
}
