/* Drains the rings and hands each record on, in order. A record that waits for a worker holds up the rest. */
#include "record/samples.h"
#include "record/stacks.h"

#include <errno.h>

#define DRAIN_INTERVAL_US 100000
#define IDLE_INTERVAL_US 500000
#define TICKS_UNTIL_IDLE 3
#define TIMER_ACCURACY_US 10000
#define MAX_THREADS (1 << 20)
#define MAX_PROCESSES (1 << 18)
#define SLOWEST_OVERALL 1024
#define RECORDS_BETWEEN_SIZE_CHECKS 256
#define MAX_SAMPLES 65536
#define BYTES_A_SAMPLE 1024 /* with the stack that it keeps from being folded */
#define BYTES_A_PAGE_ROW 56

struct backlog_entry {
    uint32_t size;
    uint32_t cpu;
    struct record record[];
};

static int dispatch(struct recorder *recorder, const struct record *record, size_t size, uint32_t cpu)
{
    if (recorder->records_until_check-- == 0) {
        recorder->records_until_check = RECORDS_BETWEEN_SIZE_CHECKS;
        recorder->read_ns = (int64_t)record->time;
        recorder_fold_if_full(recorder);
    }
    switch (record->type) {
    case RECORD_FAULT:
    case RECORD_FAULT_WITH_STACK:
        return take_fault(recorder, (const void *)record, cpu);
    case RECORD_CALL:
        return take_call(recorder, (const void *)record, cpu);
    case RECORD_FAULT_END:
        take_fault_end(recorder, (const void *)record);
        break;
    case RECORD_FAULT_WAITS:
        take_fault_waits(recorder, record);
        break;
    case RECORD_STACK_BYTES:
        stacks_take_bytes(recorder->stacks, record, size, cpu);
        break;
    case RECORD_KERNEL_STACK:
        stacks_take_kernel_frames(recorder->stacks, (const void *)record, cpu);
        break;
    case RECORD_THREAD:
        take_thread(recorder, (const void *)record);
        break;
    case RECORD_EXIT:
        take_exit(recorder, (const void *)record);
        break;
    case RECORD_MAPPING:
        take_mapping(recorder, (const void *)record);
        break;
    default:
        recorder->listener.foreign_record(recorder->listener.context, record, size, cpu);
    }
    return 0;
}

static const struct backlog_entry *backlog_first(const struct recorder *recorder)
{
    return recorder->backlog_start < recorder->backlog.size
               ? (const void *)(recorder->backlog.data + recorder->backlog_start)
               : NULL;
}

/* Goes as far as the workers' answers allow, and waits for none while more than `most` bytes are left. */
static void replay_backlog(struct recorder *recorder, size_t most)
{
    for (const struct backlog_entry *entry; (entry = backlog_first(recorder));) {
        recorder->impatient = recorder->backlog.size - recorder->backlog_start > most;
        if (dispatch(recorder, entry->record, entry->size, entry->cpu) == -EAGAIN)
            break;
        recorder->backlog_start += sizeof(*entry) + roundup(entry->size, 8);
    }
    recorder->impatient = false;
    if (!backlog_first(recorder)) {
        buffer_release(&recorder->backlog);
        recorder->backlog_start = 0;
        recorder->read_ns = recorder->drained_ns;
    } else if (recorder->backlog_start > recorder->backlog_limit / 8) {
        buffer_drop_front(&recorder->backlog, recorder->backlog_start);
        recorder->backlog_start = 0;
    }
}

static void postpone(struct recorder *recorder, const struct record *record, size_t size, uint32_t cpu)
{
    static const char padding[8];

    /* Its file must be found while its process lives. */
    if (record->type == RECORD_MAPPING &&
        (record->flags & (MAPPING_FILE | MAPPING_EXEC)) == (MAPPING_FILE | MAPPING_EXEC))
        files_mapped(recorder->files, (const void *)record);
    if (recorder->backlog.size > recorder->backlog_limit)
        replay_backlog(recorder, recorder->backlog_limit / 4 * 3);
    if (buffer_reserve(&recorder->backlog, sizeof(struct backlog_entry) + roundup(size, 8)) < 0) {
        replay_backlog(recorder, 0);
        recorder->impatient = true;
        dispatch(recorder, record, size, cpu);
        recorder->impatient = false;
        return;
    }
    buffer_append(&recorder->backlog, &(struct backlog_entry){size, cpu}, sizeof(struct backlog_entry));
    buffer_append(&recorder->backlog, record, size);
    buffer_append(&recorder->backlog, padding, roundup(size, 8) - size);
}

static void leave_idleness(struct recorder *recorder)
{
    if (recorder->quiet_ticks >= TICKS_UNTIL_IDLE)
        sd_event_source_set_time_relative(recorder->timer, DRAIN_INTERVAL_US);
    recorder->quiet_ticks = 0;
}

static void on_record(void *context, const struct record *record, size_t size, uint32_t cpu)
{
    struct recorder *recorder = context;

    if (recorder->quiet_ticks)
        leave_idleness(recorder);
    if (recorder->backlog.size || dispatch(recorder, record, size, cpu) == -EAGAIN)
        postpone(recorder, record, size, cpu);
}

static void drain(struct recorder *recorder)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (rings_drain(capture_rings(recorder->capture), now, on_record, recorder))
        recorder->drained_ns = now;
    recorder_count_losses(recorder, clock_ns(CLOCK_MONOTONIC));
}

static void on_answers(void *context)
{
    struct recorder *recorder = context;

    replay_backlog(recorder, SIZE_MAX);
    recorder->listener.progressed(recorder->listener.context);
}

static int on_wakeup(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    drain(context);
    return 0;
}

static int on_timer(sd_event_source *source, UNUSED uint64_t due, void *context)
{
    struct recorder *recorder = context;

    drain(recorder);
    on_answers(recorder);
    if (recorder->drained_ns - recorder->last_sweep_ns >= SECOND) {
        recorder->last_sweep_ns = recorder->drained_ns;
        recorder_sweep(recorder, recorder->drained_ns);
    }
    recorder->quiet_ticks =
        recorder->following || recorder->backlog.size ? 0 : MIN(recorder->quiet_ticks + 1, TICKS_UNTIL_IDLE);
    sd_event_source_set_time_relative(source, recorder->quiet_ticks < TICKS_UNTIL_IDLE ? DRAIN_INTERVAL_US
                                                                                       : IDLE_INTERVAL_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* Folding holds two profiles and their weights for a moment, maybe beside a full backlog. */
static void divide_memory(struct recorder *recorder, size_t max_memory)
{
    recorder->fold_at_bytes = recorder->profile_limit = max_memory / 7 * 2;
    recorder->backlog_limit = MAX(max_memory / 5, 1 << 20);
    recorder->max_pages = MIN(recorder->profile_limit / 3 / BYTES_A_PAGE_ROW, 1 << 22);
    recorder->slowest.capacity = MIN(SLOWEST_OVERALL, max_memory >> 15);
    recorder->recent_slowest.least_ns = UINT64_MAX; /* until it is asked for */
}

int recorder_new(sd_event *event, struct capture *capture, struct helper *helper, size_t max_memory,
                 struct recorder_listener listener, struct recorder **out)
{
    AUTO(recorder_free) struct recorder *recorder = calloc(1, sizeof(*recorder));

    if (!recorder)
        return -ENOMEM;
    recorder->capture = capture;
    recorder->settings = capture_settings(capture);
    recorder->shared = capture_shared(capture);
    recorder->listener = listener;
    recorder->began_ns = clock_ns(CLOCK_REALTIME);
    recorder->losses_checked_ns = clock_ns(CLOCK_MONOTONIC);
    gethostname(recorder->host_name, sizeof(recorder->host_name) - 1);
    recorder_set_clock(recorder);
    divide_memory(recorder, max_memory);
    if (profile_new(&recorder->profile) < 0 ||
        samples_new(MIN(recorder->profile_limit / BYTES_A_SAMPLE, MAX_SAMPLES), &recorder->samples) < 0 ||
        stacks_new(capture_cpu_count(capture), &recorder->stacks) < 0 ||
        table_new(sizeof(struct entry), sizeof(uint64_t), MAX_PROCESSES, &recorder->processes) < 0 ||
        table_new(sizeof(struct entry), sizeof(uint64_t), MAX_THREADS, &recorder->threads) < 0)
        return -ENOMEM;

    int r = files_new(event, helper, (struct files_host){&recorder->profile, on_answers, recorder},
                      &recorder->files);
    if (r >= 0)
        r = sd_event_add_io(event, &recorder->ring_source, rings_fd(capture_rings(capture)), EPOLLIN,
                            on_wakeup, recorder);
    if (r >= 0)
        r = sd_event_add_time_relative(event, &recorder->timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY_US,
                                       on_timer, recorder);
    if (r < 0)
        return r;
    *out = TAKE(recorder);
    return 0;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    sd_event_source_disable_unref(recorder->ring_source);
    sd_event_source_disable_unref(recorder->timer);
    recorder->following = false;
    if (recorder->threads)
        processes_sweep(recorder, INT64_MAX);
    table_free(recorder->threads);
    table_free(recorder->processes);
    files_free(recorder->files);
    stacks_free(recorder->stacks);
    samples_free(recorder->samples);
    profile_free(recorder->profile);
    buffer_release(&recorder->backlog);
    buffer_release(&recorder->slowest.faults);
    buffer_release(&recorder->recent_slowest.faults);
    free(recorder);
}

struct profile *recorder_profile(struct recorder *recorder)
{
    return recorder->profile;
}

struct files *recorder_files(struct recorder *recorder)
{
    return recorder->files;
}

int64_t recorder_unix_ns(const struct recorder *recorder, uint64_t record_time)
{
    return (int64_t)record_time + recorder->clock_offset_ns;
}

int64_t recorder_bucket_ns(int64_t unix_ns)
{
    return unix_ns - unix_ns % SECOND;
}

void recorder_follow(struct recorder *recorder, bool on)
{
    recorder->following = on;
}

struct barrier recorder_barrier(struct recorder *recorder)
{
    struct barrier barrier = {.time_ns = clock_ns(CLOCK_MONOTONIC)};

    leave_idleness(recorder);
    drain(recorder);
    return barrier;
}

bool recorder_reached(struct recorder *recorder, struct barrier *barrier, bool now)
{
    if (now && !barrier->counted)
        replay_backlog(recorder, 0);

    const struct backlog_entry *waiting = backlog_first(recorder);
    struct worker_counts names = files_worker_counts(recorder->files, NAME_WORKER);
    if (!barrier->counted) {
        if (!now && (recorder->drained_ns < barrier->time_ns ||
                     (waiting && (int64_t)waiting->record->time <= barrier->time_ns)))
            return false;
        barrier->counted = true;
        barrier->names_asked = names.asked;
    }
    return names.answered >= barrier->names_asked;
}

struct recorder_counts recorder_counts(const struct recorder *recorder)
{
    return recorder->counts;
}
