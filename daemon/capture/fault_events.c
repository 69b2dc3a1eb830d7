#include "capture/fault_events.h"

#include "log.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

DEFINE_AUTO(FILE *, fclose)

static const uint64_t configs[] = {
    [FAULT_START] = PERF_COUNT_SW_PAGE_FAULTS,
    [FAULT_MINOR_END] = PERF_COUNT_SW_PAGE_FAULTS_MIN,
    [FAULT_MAJOR_END] = PERF_COUNT_SW_PAGE_FAULTS_MAJ,
};

struct cpu_event {
    uint64_t life; /* as life_of() was when it was opened */
    int fd;
    bool is_on;
    bool is_isolated;
    bool has_failed;
};

struct fault_events {
    enum fault_moment moment;
    int program_fd;
    bool has_isolated_cpus;
    uint32_t cpu_count;
    struct cpu_event cpus[];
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

/* The file lists CPUs as "1,4-7". */
static void mark_isolated(struct fault_events *events, const char *path)
{
    AUTO(fclose) FILE *list = fopen(path, "re");

    for (unsigned first = 0, last = 0; list && fscanf(list, "%u", &first) == 1; (void)fgetc(list)) {
        if (fscanf(list, "-%u", &last) != 1)
            last = first;
        for (unsigned cpu = first; cpu <= last && cpu < events->cpu_count; cpu++)
            events->has_isolated_cpus = events->cpus[cpu].is_isolated = true;
    }
}

static void close_event(struct cpu_event *cpu)
{
    close_at_exit(&cpu->fd);
    cpu->fd = -1;
    cpu->is_on = false;
}

/* `life` is from before the call, so a CPU that comes and goes meanwhile gets its event once more. */
static int renew_event(struct fault_events *events, uint32_t number, uint64_t life)
{
    struct cpu_event *cpu = &events->cpus[number];

    close_event(cpu);
    AUTO_CLOSE int fd = open_event(configs[events->moment], (int)number);
    if (fd < 0)
        return fd == -ENODEV ? 0 : fd; /* The CPU is offline. */
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program_fd) < 0)
        return -errno;
    cpu->fd = take_fd(&fd);
    cpu->life = life;
    return 0;
}

/*
 * An event that is only disabled still costs each fault about a quarter as much, so we close it. But opening
 * the first and closing the last patch the kernel's code, which interrupts every CPU, isolated ones too.
 */
static int set_event(struct fault_events *events, uint32_t number, enum event_state state)
{
    struct cpu_event *cpu = &events->cpus[number];
    bool is_on = state == EVENTS_ON || (state == EVENTS_ON_UNLESS_ISOLATED && !cpu->is_isolated);

    if (!is_on && !events->has_isolated_cpus)
        close_event(cpu);
    uint64_t life = is_on ? life_of(number) : 0;
    int r = is_on && (cpu->fd < 0 || (life && life != cpu->life)) ? renew_event(events, number, life) : 0;
    if (r < 0 || cpu->fd < 0 || cpu->is_on == is_on)
        return r;
    if (ioctl(cpu->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
        return -errno;
    cpu->is_on = is_on;
    return 0;
}

int fault_events_new(enum fault_moment moment, int program_fd, uint32_t cpu_count, struct fault_events **out)
{
    AUTO(fault_events_free)
    struct fault_events *events = calloc(1, sizeof(*events) + cpu_count * sizeof(struct cpu_event));
    int r = 0;

    if (!events)
        return -ENOMEM;
    *events = (struct fault_events){.moment = moment, .program_fd = program_fd, .cpu_count = cpu_count};
    for (uint32_t number = 0; number < cpu_count; number++)
        events->cpus[number].fd = -1;
    mark_isolated(events, "/sys/devices/system/cpu/isolated");
    mark_isolated(events, "/sys/devices/system/cpu/nohz_full");
    for (uint32_t number = 0; r == 0 && number < cpu_count; number++)
        r = set_event(events, number, EVENTS_ON);
    if (r == 0)
        *out = TAKE(events);
    return r;
}

void fault_events_set(struct fault_events *events, enum event_state state)
{
    for (uint32_t number = 0; events && number < events->cpu_count; number++) {
        int r = set_event(events, number, state);

        if (r < 0 && !events->cpus[number].has_failed)
            log_errno(LOG_WARNING, r,
                      "cannot open a perf event on CPU %u, so its faults are not %s: %m; restart faultd",
                      number, events->moment == FAULT_START ? "counted" : "timed");
        events->cpus[number].has_failed = r < 0;
    }
}

void fault_events_free(struct fault_events *events)
{
    for (uint32_t number = 0; events && number < events->cpu_count; number++)
        close_event(&events->cpus[number]);
    free(events);
}
