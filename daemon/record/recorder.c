/* Drains the rings, passes their records on in order, and does what is due between records. */
#include "record/recorder.h"

#include "base/clock.h"
#include "model/loss_notes.h"
#include "record/backlog.h"
#include "record/parts.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>

#define DRAIN_INTERVAL_US 100000
#define IDLE_INTERVAL_US 500000
#define TICKS_UNTIL_IDLE 3
#define TIMER_ACCURACY_US 10000
#define BYTES_BETWEEN_CHECKS 16384   /* of records */
#define LINGER_NS (50 * MILLISECOND) /* an exiting thread can still fault */
#define RUN_HOLD_NS (200 * MILLISECOND)
#define BACKLOG_SHARE 6 /* of --max-memory */
#define LEAST_BACKLOG_BYTES (1 << 20)
#define SWEEPS_BETWEEN_CHECKS 10

struct recorder {
    struct capture *capture;
    struct recorder_listener listener;
    struct parts parts;
    struct backlog backlog;

    sd_event_source *ring_source, *timer;
    int64_t drained_ns; /* every record up to here has left the rings */
    int64_t read_ns;    /* and up to about here, the backlog too */
    size_t bytes_since_check;
    unsigned quiet_ticks; /* of the timer, with no record and no question */
    int64_t last_sweep_ns;
    uint64_t sweeps;
    uint64_t losses_seen[RECORD_LOSS_COUNT];
    int64_t losses_checked_ns;
    struct skipped_programs skipped; /* as of the last barrier */
    uint64_t folds, folded_faults;
};

static void visit_roots(void *context, root_visitor *visitor, void *state)
{
    struct recorder *recorder = context;

    tasks_visit_roots(recorder->parts.tasks, visitor, state);
    file_reads_visit_roots(recorder->parts.file_reads, visitor, state);
    recorder->listener.roots.visit(recorder->listener.roots.context, visitor, state);
}

static void fold(struct recorder *recorder)
{
    deferral_flush(recorder->parts.deferral, DEFERRAL_FOR_FOLD, recorder->read_ns);

    bool is_stored = recorder->listener.before_folding(recorder->listener.context);
    recorder->folded_faults =
        live_fold(recorder->parts.live, (struct row_roots){visit_roots, recorder}, is_stored);
    files_forget_rows(recorder->parts.files);
    stacks_forget_rows(recorder->parts.stacks);
    recorder->listener.after_folding(recorder->listener.context);
    malloc_trim(0);
}

/* Returns true if it has made enough room. */
static bool fold_seconds(struct recorder *recorder)
{
    if (!live_has_seconds_to_fold(recorder->parts.live))
        return false;

    bool is_stored = recorder->listener.before_folding(recorder->listener.context);
    bool has_room = live_fold_seconds(recorder->parts.live, is_stored);
    recorder->listener.after_folding(recorder->listener.context);
    return has_room;
}

static void keep_within_memory(struct recorder *recorder)
{
    tasks_forget_ended(recorder->parts.tasks, recorder->read_ns - LINGER_NS);
    if (deferral_needs_check(recorder->parts.deferral, recorder->bytes_since_check))
        deferral_flush(recorder->parts.deferral, DEFERRAL_FOR_MEMORY, recorder->read_ns);
    recorder->bytes_since_check = 0;
    if (!live_is_full(recorder->parts.live))
        return;
    recorder->folds++;
    if (!fold_seconds(recorder))
        fold(recorder);
}

static int read_record(void *context, const struct record *record, size_t size, uint32_t cpu, bool may_wait)
{
    struct recorder *recorder = context;

    if (recorder->bytes_since_check > BYTES_BETWEEN_CHECKS) {
        recorder->read_ns = (int64_t)record->time;
        keep_within_memory(recorder);
    }
    recorder->bytes_since_check += size;
    recorder->parts.finder.may_wait = may_wait;
    if (record->type != RECORD_HYPERCALL && record->type != RECORD_GUEST_FAULT &&
        record->type != RECORD_GUEST_PAGE)
        return parts_read(&recorder->parts, record, size, cpu);
    recorder->listener.foreign_record(recorder->listener.context, record, size, cpu);
    return 0;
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
    if (record->type == RECORD_FILE_BYTES) { /* It depends on no other record, so it never waits. */
        files_take_bytes(recorder->parts.files, (const void *)record);
        return;
    }
    if (backlog_is_empty(&recorder->backlog) && read_record(recorder, record, size, cpu, true) != -EAGAIN)
        return;
    /* A program's file must be found while its process lives. */
    if (record->type == RECORD_MAPPING &&
        (record->flags & (MAPPING_FILE | MAPPING_EXEC | MAPPING_KNOWN_PATH)) == (MAPPING_FILE | MAPPING_EXEC))
        jvms_expect(recorder->parts.jvms, recorder->parts.tasks,
                    files_mapped(recorder->parts.files, (const void *)record), (const void *)record);
    backlog_add(&recorder->backlog, record, size, cpu);
}

static void count_losses(struct recorder *recorder, int64_t now_ns)
{
    struct span span = {recorder_unix_ns(recorder, recorder->losses_checked_ns),
                        recorder_unix_ns(recorder, now_ns)};

    for (int kind = 0; kind < RECORD_LOSS_COUNT; kind++) {
        uint64_t lost = capture_lost(recorder->capture, kind) - recorder->losses_seen[kind];

        if (lost)
            profile_put_loss(live_rows(recorder->parts.live),
                             &(struct loss_row){live_bucket_ns(span.last_ns), kind, span, lost});
        recorder->losses_seen[kind] += lost;
    }
    recorder->losses_checked_ns = now_ns;
}

static void drain(struct recorder *recorder)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (rings_drain(capture_rings(recorder->capture), now, on_record, recorder))
        recorder->drained_ns = now;
    if (backlog_is_empty(&recorder->backlog))
        recorder->read_ns = recorder->drained_ns;
    count_losses(recorder, clock_ns(CLOCK_MONOTONIC));
}

static void replay_backlog(struct recorder *recorder, size_t most)
{
    backlog_replay(&recorder->backlog, most);
    if (backlog_is_empty(&recorder->backlog))
        recorder->read_ns = recorder->drained_ns;
}

static void on_answers(void *context)
{
    struct recorder *recorder = context;

    jvms_take_answers(recorder->parts.jvms);
    replay_backlog(recorder, SIZE_MAX);
    keep_within_memory(recorder); /* Names take room too. */
    recorder->listener.progressed(recorder->listener.context);
}

static int on_wakeup(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    struct recorder *recorder = context;

    drain(recorder);
    recorder->listener.drained(recorder->listener.context);
    return 0;
}

/* Once a second. */
static void sweep(struct recorder *recorder)
{
    int64_t old_offset_ns = live_unix_ns(recorder->parts.live, 0),
            offset_ns = live_set_clock(recorder->parts.live);

    capture_set_wall_clock(recorder->capture, offset_ns);
    /* After the wall clock has stepped back, a held run would look newer than all that follow. */
    tasks_close_runs(recorder->parts.tasks,
                     recorder->read_ns +
                         (offset_ns < old_offset_ns ? old_offset_ns - offset_ns : -RUN_HOLD_NS));
    if (++recorder->sweeps % SWEEPS_BETWEEN_CHECKS == 0)
        tasks_find_missed_exits(recorder->parts.tasks, recorder->read_ns);
    censuses_sweep(&recorder->parts.residency.taker, recorder->read_ns, backlog_is_empty(&recorder->backlog));
    deferral_flush(recorder->parts.deferral, DEFERRAL_FOR_MEMORY, recorder->read_ns);
    keep_within_memory(recorder);
    live_flush(recorder->parts.live);
    jvms_forget_ended(recorder->parts.jvms, recorder->parts.tasks, recorder->read_ns);
    files_watch_workers(recorder->parts.files);
    /* The backlog's records may map files that look unused. */
    if (recorder->drained_ns - recorder->read_ns <= SECOND / 2 &&
        (tasks_mappings_have_changed(recorder->parts.tasks) || files_need_sweep(recorder->parts.files))) {
        tasks_mark_files(recorder->parts.tasks, recorder->parts.files);
        files_sweep(recorder->parts.files);
    }
}

static int on_timer(sd_event_source *source, UNUSED uint64_t due, void *context)
{
    struct recorder *recorder = context;
    bool is_busy = live_is_followed(recorder->parts.live);

    on_wakeup(NULL, -1, 0, recorder);
    on_answers(recorder);
    if (recorder->drained_ns - recorder->last_sweep_ns >= SECOND) {
        recorder->last_sweep_ns = recorder->drained_ns;
        sweep(recorder);
    }
    if (is_busy)
        tasks_close_runs(recorder->parts.tasks, recorder->read_ns - RUN_HOLD_NS);
    is_busy |= !backlog_is_empty(&recorder->backlog);
    recorder->quiet_ticks = is_busy ? 0 : MIN(recorder->quiet_ticks + 1, TICKS_UNTIL_IDLE);
    sd_event_source_set_time_relative(source, recorder->quiet_ticks < TICKS_UNTIL_IDLE ? DRAIN_INTERVAL_US
                                                                                       : IDLE_INTERVAL_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

int recorder_new(sd_event *event, struct capture *capture, struct helper *helper, size_t max_memory,
                 struct recorder_listener listener, struct recorder **out)
{
    AUTO(recorder_free) struct recorder *recorder = calloc(1, sizeof(*recorder));

    if (!recorder)
        return -ENOMEM;
    recorder->capture = capture;
    recorder->listener = listener;
    recorder->losses_checked_ns = clock_ns(CLOCK_MONOTONIC);
    recorder->backlog = (struct backlog){.read = read_record,
                                         .context = recorder,
                                         .max_bytes = MAX(max_memory / BACKLOG_SHARE, LEAST_BACKLOG_BYTES)};

    int r = parts_init(&recorder->parts, &(struct parts_host){event, capture, helper, on_answers, recorder},
                       max_memory);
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
    parts_release(&recorder->parts);
    backlog_release(&recorder->backlog);
    free(recorder);
}

struct profile *recorder_profile(struct recorder *recorder)
{
    return live_rows(recorder->parts.live);
}

struct files *recorder_files(struct recorder *recorder)
{
    return recorder->parts.files;
}

uint32_t recorder_thread_row(struct recorder *recorder, uint32_t tid)
{
    struct thread *thread = tasks_find(recorder->parts.tasks, tid);

    return thread ? thread_profile_row(recorder->parts.tasks, thread) : 0;
}

int64_t recorder_unix_ns(const struct recorder *recorder, uint64_t record_time)
{
    return live_unix_ns(recorder->parts.live, record_time);
}

int64_t recorder_bucket_ns(int64_t unix_ns)
{
    return live_bucket_ns(unix_ns);
}

void recorder_set_budget(struct recorder *recorder, double percent)
{
    deferral_set_budget(recorder->parts.deferral, percent);
    recorder->parts.residency.taker.has_budget = percent > 0;
    recorder_set_scarcity(recorder, 1);
}

void recorder_set_scarcity(struct recorder *recorder, double scarcity)
{
    deferral_set_scarcity(recorder->parts.deferral, scarcity);
    recorder->parts.residency.taker.scarcity = scarcity;
}

void recorder_follow(struct recorder *recorder, bool on)
{
    capture_set_followed(recorder->capture, on);
    if (on)
        deferral_flush(recorder->parts.deferral, DEFERRAL_FOR_FOLD, recorder->read_ns);
    live_follow(recorder->parts.live, on ? &recorder->listener.follower : NULL);
}

struct barrier recorder_barrier(struct recorder *recorder)
{
    struct barrier barrier = {.time_ns = clock_ns(CLOCK_MONOTONIC)};

    leave_idleness(recorder);
    drain(recorder);
    recorder->skipped = capture_skipped_programs(recorder->capture);
    return barrier;
}

bool recorder_reached(struct recorder *recorder, struct barrier *barrier, bool now)
{
    if (now && !barrier->counted)
        replay_backlog(recorder, 0);

    const struct record *waiting = backlog_first(&recorder->backlog);
    struct worker_counts names = files_worker_counts(recorder->parts.files, NAME_WORKER);
    if (!barrier->counted) {
        if (!now && (recorder->drained_ns < barrier->time_ns ||
                     (waiting && (int64_t)waiting->time <= barrier->time_ns)))
            return false;
        barrier->counted = true;
        barrier->names_asked = names.asked;
        files_seek_late_names(recorder->parts.files);
    }
    return names.answered >= barrier->names_asked && !files_are_seeking_late_names(recorder->parts.files);
}

void recorder_restart_recent_slowest(struct recorder *recorder, size_t capacity)
{
    live_restart_recent_slowest(recorder->parts.live, capacity);
}

void recorder_flush(struct recorder *recorder)
{
    tasks_close_runs(recorder->parts.tasks, recorder->read_ns - RUN_HOLD_NS);
    tasks_forget_ended(recorder->parts.tasks, recorder->read_ns - LINGER_NS);
    deferral_flush(recorder->parts.deferral, DEFERRAL_FOR_READER, recorder->read_ns);
}

void recorder_take_censuses(struct recorder *recorder)
{
    censuses_take_all(&recorder->parts.residency.taker, clock_ns(CLOCK_MONOTONIC));
}

void recorder_finish_profile(struct recorder *recorder)
{
    struct profile *profile = live_rows(recorder->parts.live);
    struct capture_doubts doubts = capture_doubts(recorder->capture);
    uint64_t lost_details = doubts.lost_details + recorder->parts.faults.counts.late_details;

    live_follow(recorder->parts.live, NULL);
    tasks_close_all(recorder->parts.tasks);
    deferral_flush(recorder->parts.deferral, DEFERRAL_FOR_ANSWER, recorder->read_ns);
    tasks_export_slowest(recorder->parts.tasks);
    live_finish(recorder->parts.live, capture_level(recorder->capture));
    file_reads_finish(recorder->parts.file_reads);
    if (doubts.lost_threads)
        profile_add_note(profile, "%" PRIu64 " " LOST_THREADS_NOTE, doubts.lost_threads);
    if (lost_details)
        profile_add_note(profile, "%" PRIu64 " " LOST_DETAILS_NOTE, lost_details);
    if (recorder->skipped.calls || recorder->skipped.waits)
        profile_add_note(profile,
                         "some releases, origins or waits may be missing: the kernel skipped hooks that "
                         "were preempted; 'faultctl status' counts them");
}

struct recorder_counts recorder_counts(const struct recorder *recorder)
{
    const struct fault_counts *counts = &recorder->parts.faults.counts;

    return (struct recorder_counts){
        .faults = counts->faults,
        .skipped_faults = counts->skipped_faults,
        .untraced = recorder->parts.calls.untraced,
        .complete_stacks = counts->complete_stacks,
        .partial_stacks = counts->partial_stacks,
        .missing_stacks = counts->missing_stacks,
        .folds = recorder->folds,
        .folded_faults = recorder->folded_faults,
        .processes = tasks_process_count(recorder->parts.tasks),
    };
}
